"""The real-time controller: a GStreamer pipeline that takes and gives NumPy arrays."""

import gi
import numpy as np
from calibration import Calibration
from telescope import FRAME_RATE, Array

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

GAIN = 0.5
LEAK = 0.01
STROKE = 3.0  # µm
MIN_FLUX = 1e4  # counts

PIPELINE = f"""
    appsrc name=camera format=time
  ! aocalibrate name=calibrate normalize=true min-flux={MIN_FLUX}
  ! gpumatmul name=reconstruct
  ! aointegrator name=integrate gain={GAIN} leak={LEAK} closed=false
  ! gpumatmul name=project transpose=true
  ! aomirror min={-STROKE} max={STROKE}
  ! appsink name=mirror sync=false
"""


class PipelineError(Exception):
    pass


def to_sample(array: Array, number: int = 0) -> Gst.Sample:
    """Wraps a copy of an array as a tensor. Caps list the innermost axis first."""
    dimensions = ":".join(str(length) for length in reversed(array.shape))
    caps = Gst.Caps.from_string(
        f"other/tensors,format=static,num_tensors=1,types={array.dtype.name},"
        f"dimensions=(string){dimensions},framerate={FRAME_RATE}/1"
    )
    buffer = Gst.Buffer.new_wrapped(array.tobytes())
    buffer.offset = number
    buffer.pts = number * Gst.SECOND // FRAME_RATE
    return Gst.Sample.new(buffer, caps, None, None)


class Controller:
    """Starts with the loop open. Call stop() when done."""

    def __init__(self, calibration: Calibration, matrix: Array) -> None:
        Gst.init(None)
        self.first_swapped_frame: int | None = None
        self._command_shape = calibration.shapes.shape[1:]
        self._pipeline = Gst.parse_launch(PIPELINE)
        self._element = self._pipeline.get_by_name
        self._set_array("calibrate", "dark-sample", calibration.dark)
        self._set_array("calibrate", "mask-sample", calibration.mask)
        self._set_array("calibrate", "reference-sample", calibration.reference)
        self._set_array("project", "matrix-sample", calibration.shapes)
        self.set_matrix(matrix)
        self._pipeline.set_state(Gst.State.PLAYING)

    def step(self, number: int, frame: Array) -> Array:
        """Gives the mirror's command for one frame of the sensor."""
        self._element("camera").emit("push-sample", to_sample(frame, number))
        # Short waits, since a pipeline that has failed says so only on its bus.
        for _ in range(300):
            sample = self._element("mirror").emit("try-pull-sample", 100 * Gst.MSECOND)
            self._read_messages()
            if sample is not None:
                break
        if sample is None or sample.get_buffer().offset != number:
            raise PipelineError(f"no command came for frame {number}")
        buffer = sample.get_buffer()
        values = np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.float32)
        return values.reshape(self._command_shape)

    def close_loop(self) -> None:
        self._element("integrate").set_property("closed", True)

    def set_matrix(self, matrix: Array) -> None:
        """While playing, this returns at once, and a message names the frame of the swap."""
        self._set_array("reconstruct", "matrix-sample", matrix)

    def backend(self) -> str:
        return str(self._element("reconstruct").get_property("stats").get_string("backend"))

    def stop(self) -> None:
        self._pipeline.set_state(Gst.State.NULL)

    def _set_array(self, element: str, name: str, array: Array) -> None:
        self._element(element).set_property(name, to_sample(array))

    def _read_messages(self) -> None:
        while message := self._pipeline.get_bus().pop():
            if message.type == Gst.MessageType.ERROR:
                raise PipelineError(f"{message.src.name}: {message.parse_error()[0].message}")
            if message.type == Gst.MessageType.WARNING:
                print(f"Warning: {message.parse_warning()[0].message}")
            elif message.has_name("gpumatmul-swap") and message.src.name == "reconstruct":
                self.first_swapped_frame = message.get_structure().get_value("offset")
