"""What `--help` and the reference of commands say."""

import argparse
import importlib
from unittest import mock

import pytest

from persuasion.__main__ import COMMANDS


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "train"])
def test_every_argument_says_what_it_means(command):
    with (
        mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help,
        pytest.raises(SystemExit),
    ):
        importlib.import_module(f"persuasion.cli.{command}").main(["--help"])
    parser = print_help.call_args.args[0]

    meanings = {action.dest: (action.help or "").split("default:")[0] for action in parser._actions}
    assert [name for name, meaning in meanings.items() if not meaning.strip()] == []
    assert parser.description.splitlines()[0] in parser.format_help()
