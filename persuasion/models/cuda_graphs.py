"""On a GPU, a training pass is recorded once for each shape of batch, and then replayed.

Python needs longer to launch an encoder's thousand small kernels than the GPU needs to run them.
A recorded pass is one launch. It runs no Python, so it is only for code that we know.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


class CudaGraphs:
    """This calls a module that maps tensors to a tensor, and replays its kernels.

    All shapes share their memory, so each call's backward pass must come before the next call.
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.weights = {
            name: weight for name, weight in module.named_parameters() if weight.requires_grad
        }
        self.sizes = [weight.numel() for weight in self.weights.values()]
        self.gradients = next(iter(self.weights.values())).new_empty(sum(self.sizes))
        self.pool = torch.cuda.graph_pool_handle()
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def __call__(self, **inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs.values())
        if shapes not in self._recordings:
            self._recordings[shapes] = _Recording(self, inputs)
        recording = self._recordings[shapes]
        for name, tensor in inputs.items():
            recording.inputs[name].copy_(tensor)
        return _Replay.apply(self, recording, *self.weights.values())


class _Recording:
    """A recording has the kernels of both passes, and the tensors that they read and write."""

    def __init__(self, graphs: CudaGraphs, inputs: dict[str, Tensor]) -> None:
        self.inputs = {name: tensor.clone() for name, tensor in inputs.items()}
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        # New leaves on the same memory: autograd ties the real ones to the usual stream.
        leaves = {name: weight.detach().requires_grad_() for name, weight in graphs.weights.items()}

        def forward() -> Tensor:
            # Weights that were rounded ahead would stay as they are now in every replay.
            in_bf16 = torch.is_autocast_enabled("cuda")
            with torch.autocast("cuda", torch.bfloat16, in_bf16, cache_enabled=False):
                return torch.func.functional_call(graphs.module, leaves, kwargs=self.inputs)

        def backward(output: Tensor, output_gradient: Tensor) -> list[bool]:
            with torch.autocast("cuda", enabled=False):
                gradients = torch.autograd.grad(
                    output, list(leaves.values()), output_gradient, allow_unused=True
                )
                pairs = zip(gradients, leaves.values(), strict=True)
                flat = [(leaf if value is None else value).flatten() for value, leaf in pairs]
                with torch.no_grad():
                    torch.cat(flat, out=graphs.gradients)
            return [gradient is not None for gradient in gradients]

        recorded_in = partial(torch.cuda.graph, pool=graphs.pool, capture_error_mode="thread_local")
        # Libraries set themselves up in a first pass, which must use up no random numbers.
        with torch.random.fork_rng([graphs.gradients.device]):
            output = forward()
            self.output_gradient = torch.zeros_like(output)
            backward(output, self.output_gradient)
            del output
            with recorded_in(self.forward):
                output = forward()
            with recorded_in(self.backward):
                self.has_gradient = backward(output, self.output_gradient)
        self.output = output.detach()


class _Replay(torch.autograd.Function):
    """Autograd sees a replay as one operation. Results are copied, since the next reuses them."""

    @staticmethod
    def forward(context: Any, graphs: CudaGraphs, recording: _Recording, *_: Tensor) -> Tensor:
        context.graphs, context.recording = graphs, recording
        recording.forward.replay()
        return recording.output.clone()

    @staticmethod
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        graphs, recording = context.graphs, context.recording
        recording.output_gradient.copy_(output_gradient)
        recording.backward.replay()
        flat = graphs.gradients.clone().split(graphs.sizes)
        by_weight = zip(flat, graphs.weights.values(), recording.has_gradient, strict=True)
        return (
            None,
            None,
            *(
                gradient.view_as(weight) if is_used else None
                for gradient, weight, is_used in by_weight
            ),
        )
