"""A user's module is read here as Python imported it, to find what each of its names uses."""

import ast
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import resolve_name
from itertools import accumulate, chain
from pathlib import Path
from types import CodeType, ModuleType

import psutil

from persuasion.base.errors import UserError
from persuasion.config.own_code.modules import file_of, is_own

EVERY_NAME = "*"
ON_IMPORT = ""  # stands for the statements that do more than define something
BY_TEXT = {"globals", "eval", "exec", "sys.modules"}  # ways to reach any name of a module
IMPORTERS = {"import_module", "__import__"}
IN_PART = "."  # before an imported name, of which only some attributes are used

Name = tuple[str, str]  # a module, and a name in it
ANY_SUBCLASS: Name = ("", EVERY_NAME)  # a class that registers its subclasses may reach any


@dataclass(frozen=True)
class SourceFile:
    """A source file holds a module's text, and its statements by the names that they bind."""

    module: str
    path: Path
    content: bytes
    spec: object  # a reload gives the module a new one

    @property
    def relative_path(self) -> str:
        return self.module.replace(".", "/") + ("/__init__.py" if self._is_package else ".py")

    def statements_for(self, name: str) -> dict[str, list[ast.stmt]]:
        """Return the statements on which that name's value can depend directly."""
        names = self._by_name if name == EVERY_NAME else (name.removeprefix(IN_PART), ON_IMPORT)
        return {key: self._by_name[key] for key in names if key in self._by_name}

    def modules_behind(self, name: str) -> set[Name]:
        """Return the modules that this name stands for, of which anything may then be used."""
        aliases = self._aliases if name == EVERY_NAME else [name]
        modules = {module for alias in aliases for module in self._aliases.get(alias, ())}
        return {(module, EVERY_NAME) for module in modules - {f"{self.module}.{name}"}}

    def names_in(self, node: ast.AST) -> Iterator[Name]:
        """Yield what a statement uses of this module and of others."""
        root, *attributes = _dotted_name(node) or [""]
        if ".".join([root, *attributes[:1]]) in BY_TEXT:
            yield self.module, EVERY_NAME
        if _finds_subclasses(node):
            yield ANY_SUBCLASS
        if root in self._aliases:
            yield self.module, IN_PART + root
            for module in self._aliases[root]:
                for attribute in attributes:
                    yield module, attribute
                    module += f".{attribute}"
                yield module, EVERY_NAME
        elif root in self._by_name and root:
            yield self.module, root
        yield from self._imports(node)
        if isinstance(node, ast.Call) and (_dotted_name(node.func) or [""])[-1] in IMPORTERS:
            yield from ((module, EVERY_NAME) for module in self._modules_named_by(node))
        if isinstance(node, ast.FunctionDef) and "sys.path." in ast.unparse(node):
            raise UserError(
                f"{self.path}, line {node.lineno}: a function changes sys.path, so the code that "
                "it imports cannot be recorded. Do that at the top of the module."
            )
        for child in () if root else ast.iter_child_nodes(node):
            yield from self.names_in(child)

    @cached_property
    def imported_for_effect(self) -> set[Name]:
        """Each module that this one imports or lies in counts, as it may register or patch code."""
        imports = (name for statement in self._tree.body for name in self._imports(statement))
        modules = {self.module, *(module for module, _ in imports)}
        return {(package, ON_IMPORT) for module in modules for package in _with_parents(module)}

    def describes(self, loaded: ModuleType) -> bool:
        """Return whether the module's functions and constants are those of this text."""
        compiled = compile(self._tree, self.path, "exec", dont_inherit=True)
        code_in_file = set(_with_nested_code(compiled))
        running = (code for code in _functions_in(loaded) if code.co_filename == loaded.__file__)
        declarations = (node for node in ast.walk(self._tree) if isinstance(node, ast.Global))
        variables = {ON_IMPORT, *(name for node in declarations for name in node.names)}
        constants = {
            name: first.value.value
            for name, (first, *later) in self._by_name.items()
            if isinstance(first, ast.Assign) and isinstance(first.value, ast.Constant)
            if not later and name not in variables
        }
        return code_in_file.issuperset(running) and constants.items() <= vars(loaded).items()

    @property
    def _is_package(self) -> bool:
        return self.path.name == "__init__.py"

    @cached_property
    def _tree(self) -> ast.Module:
        try:
            return ast.parse(self.content, self.path)
        except SyntaxError as error:
            raise UserError(f"{self.path}, line {error.lineno}: {error.msg}. Mend it.") from None

    @cached_property
    def _by_name(self) -> dict[str, list[ast.stmt]]:
        by_name: dict[str, list[ast.stmt]] = {}
        for statement in chain.from_iterable(map(_split_statement, self._tree.body)):
            names = _names_bound_by(statement)
            calls = getattr(statement, "decorator_list", None)
            if calls is None:
                calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
            # A function of the user's own may fill a registry, and `*=` may change an alias.
            callees = (by_name.get(_root_name(call), []) for call in calls)
            does_more = any(map(self._binds_own_code, callees))
            does_more |= isinstance(statement, ast.AugAssign)
            for name in [*names, ON_IMPORT] if does_more or not names else names:
                by_name.setdefault(name, []).append(statement)
        return by_name

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        """Each name that an import binds, anywhere in the file, maps to the modules it may be."""
        aliases: dict[str, set[str]] = {}
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    aliases.setdefault(alias.asname or module, set()).add(module)
            elif isinstance(node, ast.ImportFrom) and (origin := self._origin(node)):
                for alias in node.names:
                    module = f"{origin}.{alias.name}"
                    aliases.setdefault(alias.asname or alias.name, set()).add(module)
        return aliases

    def _binds_own_code(self, binding: list[ast.stmt]) -> bool:
        origins = [module for statement in binding for module, _ in self._imports(statement)]
        return any(map(is_own, origins)) if origins else bool(binding)

    def _imports(self, node: ast.AST) -> Iterator[Name]:
        if isinstance(node, ast.Import):
            yield from ((alias.name, ON_IMPORT) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (origin := self._origin(node)):
            for alias in node.names:  # each is a definition or a module
                yield from ((origin, alias.name), (f"{origin}.{alias.name}", ON_IMPORT))

    def _origin(self, node: ast.ImportFrom) -> str | None:
        with suppress(ImportError):  # a relative import outside a package
            return resolve_name("." * node.level + (node.module or ""), self._package)
        return None

    def _modules_named_by(self, call: ast.Call) -> list[str]:
        """Return the modules that `import_module` may get: all near ones, unless it is plain."""
        name = getattr(call.args[0], "value", None) if call.args else None
        if isinstance(name, str) and not name.startswith("."):
            return [name]
        nearby_files = self.path.parent.glob("**/*.py" if self._package else "*.py")
        stems = (path.relative_to(self.path.parent).with_suffix("") for path in nearby_files)
        return [".".join(filter(None, [self._package, *stem.parts])) for stem in stems]

    @property
    def _package(self) -> str:
        return self.module if self._is_package else self.module.rpartition(".")[0]


_sources: dict[str, SourceFile] = {}


def source_of(module: str) -> SourceFile | None:
    """Return the text from which the module was imported, or from which it would be.

    It is read once, so an edit changes no hash in a command that runs the earlier code.
    """
    loaded = sys.modules.get(module)
    spec, cached = getattr(loaded, "__spec__", None), _sources.get(module)
    if cached and (cached.spec is spec or cached.spec is None):
        return cached
    if not (path := file_of(module)):
        return None
    source = SourceFile(module, path, path.read_bytes(), spec)
    is_newer = path.stat().st_mtime > psutil.Process().create_time()
    if loaded and is_newer and not source.describes(loaded):
        raise UserError(
            f"{path} was edited after Python imported it, so its earlier code would run. Call "
            f"importlib.reload({module}), or start Python again."
        )
    _sources[module] = source
    return source


def forget_sources() -> None:
    """Have the files read again, as a new command in the same process must."""
    _sources.clear()


def is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _split_statement(statement: ast.stmt) -> list[ast.stmt]:
    """Return each imported name as a statement of its own, and nothing of a script's part."""
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        module, level = statement.module, statement.level
        return [ast.ImportFrom(module, [alias], level) for alias in statement.names]
    if isinstance(statement, ast.If) and "__name__ ==" in ast.unparse(statement.test):
        return [piece for otherwise in statement.orelse for piece in _split_statement(otherwise)]
    return [] if is_docstring(statement) else [statement]


def _names_bound_by(node: ast.AST) -> list[str]:
    """Return the names that a statement binds, if that is all that it does."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        names = (alias.asname or alias.name.partition(".")[0] for alias in node.names)
        return [name for name in names if name != EVERY_NAME]
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    leaves = [leaf for target in targets for leaf in getattr(target, "elts", [target])]
    names = (leaf.id for leaf in leaves if isinstance(leaf, ast.Name))
    return list(names) if all(isinstance(leaf, ast.Name) for leaf in leaves) else []


def _dotted_name(node: ast.AST) -> list[str] | None:
    """Return the words of an expression such as `a.b.c`."""
    if isinstance(node, ast.Attribute) and (start := _dotted_name(node.value)):
        return [*start, node.attr]
    return [node.id] if isinstance(node, ast.Name) else None


def _with_parents(module: str) -> list[str]:
    return list(accumulate(module.split("."), "{}.{}".format))


def _finds_subclasses(node: ast.AST) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(keyword.arg == "metaclass" for keyword in node.keywords)
    name = getattr(node, "name", None) or getattr(node, "attr", None)
    return name in ("__init_subclass__", "__subclasses__")


def _root_name(node: ast.AST) -> str:
    """Return `a` for an expression such as `a.b(c).d`."""
    while inner := getattr(node, "func", None) or getattr(node, "value", None):
        node = inner
    return getattr(node, "id", "?")


def _with_nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested_code(constant)


def _functions_in(module: ModuleType) -> Iterator[CodeType]:
    for value in vars(module).values():
        for member in vars(value).values() if isinstance(value, type) else [value]:
            if inspect.isfunction(member) and inspect.isfunction(inner := inspect.unwrap(member)):
                yield inner.__code__
