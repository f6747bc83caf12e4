"""An interpreter of TensorFlow Lite models in torch, for the operators of the face networks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from torch import Tensor
from torch.nn import functional

_OPERATOR = schema.BuiltinOperator


class _Step(NamedTuple):
    function: Callable[..., Tensor]
    input_indices: list[int]
    output_index: int
    has_relu: bool


class TfliteNetwork:
    """The model `content` on `device`, for any batch size. Images are (batch, channels, rows, columns).

    Attributes:
        input_size: Side of the input image, in pixels.
        output_shapes: The shape of each output for one image, as LiteRT returns it.
    """

    def __init__(self, content: bytes, device: torch.device) -> None:
        model = schema.ModelT.InitFromPackedBuf(content, 0)
        graph, self._device = model.subgraphs[0], device
        self._shapes = [tuple(map(int, tensor.shape)) for tensor in graph.tensors]
        (self._input_index,), self._output_indices = graph.inputs.tolist(), graph.outputs.tolist()
        self.input_size = self._shapes[self._input_index][1]
        self.output_shapes = [self._shapes[index][1:] for index in self._output_indices]
        interpreter = _evaluate_constants(content)
        self._steps, variable_indices = [], {self._input_index}
        for operator in graph.operators:
            indices = operator.inputs.tolist()
            if not (input_indices := [index for index in indices if index in variable_indices]):
                continue  # it decompresses weights
            constants = [interpreter.get_tensor(i) for i in indices if i not in variable_indices]
            code = model.operatorCodes[operator.opcodeIndex]
            function = self._build_function(
                max(code.builtinCode, code.deprecatedBuiltinCode), operator, constants
            )
            activation = getattr(operator.builtinOptions, "fusedActivationFunction", 0)
            has_relu = activation == schema.ActivationFunctionType.RELU
            if activation and not has_relu:
                raise NotImplementedError(f"TensorFlow Lite activation {activation}")
            self._steps.append(_Step(function, input_indices, int(operator.outputs[0]), has_relu))
            variable_indices.add(self._steps[-1].output_index)
        self._last_uses = {index: step for step in self._steps for index in step.input_indices}

    def __call__(self, images: Tensor) -> Tensor:
        """Return (batch, values): the flattened outputs for `images`, concatenated."""
        values = {self._input_index: images}
        for step in self._steps:
            output = step.function(*(values[index] for index in step.input_indices))
            values[step.output_index] = output.relu() if step.has_relu else output
            for index in step.input_indices:
                if self._last_uses[index] is step and index not in self._output_indices:
                    values.pop(index, None)
        return torch.cat([_to_channels_last(values[i]).flatten(1) for i in self._output_indices], 1)

    def _build_function(
        self, code: int, operator: Any, constants: list[np.ndarray]
    ) -> Callable[..., Tensor]:
        options, output_shape = operator.builtinOptions, self._shapes[operator.outputs[0]]
        match code:
            case _OPERATOR.CONV_2D | _OPERATOR.DEPTHWISE_CONV_2D:
                return self._build_convolution(code, operator, *constants)
            case _OPERATOR.MAX_POOL_2D:
                kernel = options.filterHeight, options.filterWidth
                strides = options.strideH, options.strideW
                pool = partial(functional.max_pool2d, kernel_size=kernel, stride=strides)
                return _prepend_padding(pool, self._compute_padding(operator, kernel), -np.inf)
            case _OPERATOR.ADD:
                return torch.add
            case _OPERATOR.RELU:
                return torch.relu
            case _OPERATOR.PRELU:
                return partial(torch.prelu, weight=self._to_tensor(constants[0].ravel()))
            case _OPERATOR.PAD:
                _, rows, columns, channels = constants[0].tolist()
                return partial(functional.pad, pad=[*columns, *rows, *channels])
            case _OPERATOR.RESIZE_BILINEAR if options.halfPixelCenters:
                return partial(functional.interpolate, size=output_shape[1:3], mode="bilinear")
            case _OPERATOR.DEPTH_TO_SPACE:
                return partial(_move_depth_to_space, block_size=options.blockSize)
            case _OPERATOR.RESHAPE if len(output_shape) == 3:
                return lambda images: _to_channels_last(images).reshape(-1, *output_shape[1:])
            case _OPERATOR.CONCATENATION if len(output_shape) == 3:
                return lambda *tensors: torch.cat(tensors, options.axis)
        raise NotImplementedError(f"TensorFlow Lite operator {code}")

    def _build_convolution(
        self, code: int, operator: Any, weight: np.ndarray, bias: np.ndarray
    ) -> Callable[[Tensor], Tensor]:
        options, is_depthwise = operator.builtinOptions, code == _OPERATOR.DEPTHWISE_CONV_2D
        convolve = partial(
            functional.conv2d,
            weight=self._to_tensor(
                weight.transpose((3, 0, 1, 2) if is_depthwise else (0, 3, 1, 2))
            ),
            bias=self._to_tensor(bias),
            stride=(options.strideH, options.strideW),
            groups=self._shapes[operator.inputs[0]][3] if is_depthwise else 1,
        )
        left, right, top, bottom = padding = self._compute_padding(operator, weight.shape[1:3])
        if (left, top) == (right, bottom):
            return partial(convolve, padding=(top, left))
        return _prepend_padding(convolve, padding, 0)

    def _compute_padding(self, operator: Any, kernel: tuple[int, ...]) -> list[int]:
        """Return the left, right, top and bottom padding that gives `operator` its output size."""
        options = operator.builtinOptions
        input_size, output_size = (
            np.array(self._shapes[indices[0]][1:3])
            for indices in (operator.inputs, operator.outputs)
        )
        covered_size = (output_size - 1) * (options.strideH, options.strideW) + kernel
        rows, columns = np.maximum(covered_size - input_size, 0).tolist()
        return [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2]

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array.ravel(), device=self._device).view(array.shape)


def _evaluate_constants(content: bytes) -> Interpreter:
    """Return an interpreter that has expanded the sparse and half-precision weights of `content`."""
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    interpreter.invoke()
    return interpreter


def _prepend_padding(
    function: Callable[[Tensor], Tensor], padding: list[int], value: float
) -> Callable[[Tensor], Tensor]:
    if not any(padding):
        return function
    return lambda images: function(functional.pad(images, padding, value=value))


def _move_depth_to_space(images: Tensor, block_size: int) -> Tensor:
    """TensorFlow orders the input channels by block position first, and torch by channel first."""
    reordered = images.unflatten(1, (block_size**2, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(reordered, block_size)


def _to_channels_last(values: Tensor) -> Tensor:
    return values.permute(0, 2, 3, 1) if values.ndim == 4 else values
