"""gpumatmul inside a Python program: a matrix from memory, frames in, vectors out, a swap,
statistics and an error. It checks each result, and fails if one is wrong.

    python3 embed.py

It needs NumPy and PyGObject (Debian: python3-numpy, python3-gi, gir1.2-gstreamer-1.0).
"""

from contextlib import closing
from typing import Any

import gi
import numpy as np
from numpy.typing import NDArray

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

PIPELINE = """
    appsrc name=camera format=time
  ! gpumatmul name=product
  ! appsink name=mirror sync=false
"""


class PipelineError(Exception):
    pass


def to_sample(array: NDArray[Any], offset: int = 0) -> Gst.Sample:
    """Wraps a copy of an array as a tensor, whose `dimensions` are NumPy's shape reversed."""
    array = array.astype(array.dtype.name, copy=False)  # FITS files give big-endian arrays.
    dimensions = ":".join(str(length) for length in reversed(array.shape))
    caps = Gst.Caps.from_string(
        f"other/tensors,format=static,num_tensors=1,types={array.dtype.name},"
        f"dimensions=(string){dimensions},framerate=0/1"
    )
    buffer = Gst.Buffer.new_wrapped(array.tobytes())
    buffer.offset = offset
    return Gst.Sample.new(buffer, caps, None, None)


class Product:
    """Multiplies real frames by a real matrix. Call close() when done."""

    def __init__(self, matrix: NDArray[Any]) -> None:
        Gst.init([])
        self.frames = 0
        self.swapped_at: int | None = None  # The first frame that used the latest matrix.
        self._pipeline = Gst.parse_launch(PIPELINE)
        self._element = self._pipeline.get_by_name
        self.set_matrix(matrix)  # It is loaded on the way to PLAYING.
        self._pipeline.set_state(Gst.State.PLAYING)  # A failure shows at the first frame.

    def set_matrix(self, matrix: NDArray[Any]) -> None:
        """Returns at once. Frames use the old matrix until the new one is loaded."""
        self.swapped_at = None
        self._element("product").set_property("matrix-sample", to_sample(matrix))

    def multiply(self, frame: NDArray[Any]) -> NDArray[np.float32]:
        self._element("camera").emit("push-sample", to_sample(frame, self.frames))
        self.frames += 1
        # Short waits, since no result comes from a pipeline that has failed.
        result = None
        while result is None:
            result = self._element("mirror").emit("try-pull-sample", 100 * Gst.MSECOND)
            self._read_bus()
        buffer = result.get_buffer()
        return np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.float32)

    def stats(self) -> Gst.Structure:
        return self._element("product").get_property("stats")

    def close(self) -> None:
        self._pipeline.set_state(Gst.State.NULL)

    def _read_bus(self) -> None:
        """Errors, warnings and swaps are told only on the bus. A refused swap is a warning, after
        which the old matrix stays in use; this program gives up on that too."""
        while message := self._pipeline.get_bus().pop():
            if message.type == Gst.MessageType.ERROR:
                raise PipelineError(message.parse_error()[0].message)
            if message.type == Gst.MessageType.WARNING:
                raise PipelineError(message.parse_warning()[0].message)
            if message.has_name("gpumatmul-swap"):
                self.swapped_at = message.get_structure().get_value("offset")


def main() -> None:
    random = np.random.default_rng(1)
    # Each matrix takes a 12x16 image to 5 values.
    first, second = random.normal(size=(2, 5, 12, 16))
    image = random.integers(0, 4096, (12, 16), np.uint16)

    with closing(Product(first)) as product:
        results = [product.multiply(image)]
        print("Frame 0:", results[0])

        product.set_matrix(second)
        while product.swapped_at is None:
            results.append(product.multiply(image))
        print(f"From frame {product.swapped_at} on:", results[-1])
        for number, result in enumerate(results):
            matrix = first if number < product.swapped_at else second
            np.testing.assert_allclose(result, np.tensordot(matrix, image, 2), rtol=0, atol=0.5)

        stats = product.stats()
        frames, backend, median = map(stats.get_value, ("frames", "backend", "latency-p50"))
        print(f"{frames} frames on {backend}, with a median latency of {median} ns")
        assert frames == len(results)

        # An image that lies on its side gives an error, and never a vector.
        try:
            product.multiply(image.T)
        except PipelineError as error:
            print("Refused, as it should be:", error)
        else:
            raise AssertionError("an image of the wrong shape was multiplied")


if __name__ == "__main__":
    main()
