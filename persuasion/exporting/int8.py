"""This module rounds an ONNX graph to 8 bits, by the scheme of `models/rounding.py`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from persuasion.inference.onnx_graphs import INPUTS, Feed
from persuasion.models.rounding import LEVELS, WEIGHT_LEVELS, ZERO, InputRange, round_to_int8

RUNTIME = "com.microsoft"


def quantize(path: Path, samples: Sequence[Feed], labels: int) -> onnx.ModelProto:
    """Return the graph at `path` with its vocabulary and all products but the head's in 8 bits."""
    model = onnx.load(path)
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    weights = {name: tensor for name, tensor in stored.items() if len(tensor.dims) == 2}
    products = {
        node.output[0]: node.input[0]
        for node in graph.node
        if node.op_type == "MatMul"
        and node.input[1] in weights
        and weights[node.input[1]].dims[1] != labels
    }
    biased = {
        node.input[0]: node
        for node in graph.node
        if node.op_type == "Add" and node.input[0] in products and node.input[1] in stored
    }
    ranges, nodes, ready = _ranges(path, set(products.values()), samples), [], set()

    def constant(name: str, value: Any, kind: type = np.float32) -> str:
        graph.initializer.append(numpy_helper.from_array(np.array(value, kind), name))
        return name

    def add(operator: str, inputs: list[str], output: str, **options: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [output], **options))
        return output

    step = constant("int8.step", 1 / LEVELS)
    unit, zero = constant("int8.one", 1), constant("int8.zero", ZERO, np.uint8)
    last_axis, least_peak = constant("int8.last", [-1], np.int64), constant("int8.least", 1e-12)
    for node in graph.node:
        if node.op_type == "Add" and node.input[0] in biased:
            continue  # its bias joins the product's offset
        y = node.output[0]
        if node.op_type == "Gather" and node.input[0] in weights and node.input[1] == INPUTS[0]:
            # Most of a small model's file, and so of the time to open it.
            table, scales = round_to_int8(numpy_helper.to_array(weights[node.input[0]]), 1, LEVELS)
            small = constant(f"{y}.table", table, np.int8)
            rows = add("Gather", [small, INPUTS[0]], f"{y}.int8")
            scale = add("Gather", [constant(f"{y}.scales", scales), INPUTS[0]], f"{y}.scale")
            add("Mul", [add("Cast", [rows], f"{y}.rows", to=onnx.TensorProto.FLOAT), scale], y)
            continue
        if y not in products:
            nodes.append(node)
            continue
        x, weight = node.input[0], numpy_helper.to_array(weights[node.input[1]])
        mean, spread = ranges[x].mean, ranges[x].spread
        if x not in ready:  # queries, keys and values share theirs
            ready.add(x)
            centred = add("Sub", [x, constant(f"{x}.mean", mean)], f"{x}.centred")
            even = add("Mul", [centred, constant(f"{x}.smoothing", 1 / spread)], f"{x}.even")
            peak = add("ReduceMax", [add("Abs", [even], f"{x}.size"), last_axis], f"{x}.most")
            scale = add("Mul", [add("Max", [peak, least_peak], f"{x}.top"), step], f"{x}.scale")
            zeros = add("Expand", [zero, add("Shape", [scale], f"{x}.shape")], f"{x}.zeros")
            add("QuantizeLinear", [even, scale, zeros], f"{x}.int8", axis=-1, block_size=len(mean))
        integers, scales = round_to_int8(weight * spread[:, None], 0, WEIGHT_LEVELS)
        small = constant(f"{y}.weight", integers, np.int8)
        inputs = [f"{x}.int8", small, unit, constant(f"{y}.scales", scales[0]), zero]
        product = add("MatMulIntegerToFloat", inputs, f"{y}.product", domain=RUNTIME)
        scaled = add("Mul", [product, f"{x}.scale"], f"{y}.scaled")
        bias = numpy_helper.to_array(stored[biased[y].input[1]]) if y in biased else 0
        offset = constant(f"{y}.offset", mean @ weight + bias)
        add("Add", [scaled, offset], biased.get(y, node).output[0])

    used = {name for node in nodes for name in node.input}
    _replace(graph.initializer, [tensor for tensor in graph.initializer if tensor.name in used])
    _replace(graph.node, nodes)
    model.opset_import.append(helper.make_opsetid(RUNTIME, 1))
    return model


def _ranges(path: Path, names: set[str], samples: Sequence[Feed]) -> dict[str, InputRange]:
    """Return the range of each named tensor's features, as the samples show it."""
    model, watched = onnx.load(path, load_external_data=False), sorted(names)
    _replace(model.graph.output, map(helper.make_empty_tensor_value_info, watched))
    onnx.save(model, probe := path.with_stem("probe"))
    session = onnxruntime.InferenceSession(probe, None, ["CPUExecutionProvider"])
    statistics: dict[str, list[Any]] = {name: [] for name in watched}
    for inputs in samples:
        for name, states in zip(watched, session.run(None, inputs), strict=True):
            rows = states.reshape(-1, states.shape[-1])
            statistics[name].append([rows.mean(axis=0), rows.min(axis=0), rows.max(axis=0)])
    ranges = {}
    for name, figures in statistics.items():
        means, lows, highs = np.swapaxes(figures, 0, 1)
        mean = means.mean(axis=0)
        reach = np.maximum(highs.max(axis=0) - mean, mean - lows.min(axis=0))
        ranges[name] = InputRange(mean, reach)
    return ranges


def _replace(field: Any, values: Iterable[Any]) -> None:
    del field[:]
    field.extend(values)
