"""Streaming GIF and MP4 encoders. A frame is `(pixels, duration)`, in ticks of 1/fps seconds."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

from regstudio.export.drawing.page import Pixels

_TRANSPARENT_INDEX = 255
"""The palette index of pixels that are unchanged from the previous frame."""
_EXACT_COLOR_COUNT = 96
_BT_601 = 6


def write_gif(
    frames: Iterable[tuple[Pixels, int]], fps: int, path: Path, samples: Sequence[Pixels]
) -> None:
    """Write delta frames with one global palette, which is computed from `samples`."""
    palette = _Palette(samples)
    previous_colors, elapsed_ticks = None, 0
    with path.open("wb") as file:
        for pixels, tick_count in frames:
            colors = _pack_rgb(pixels)
            if previous_colors is None:
                changed = np.ones(colors.shape, bool)
            else:
                changed = colors != previous_colors
            # A frame cannot be empty.
            changed[0, 0] |= not changed.any()
            rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
            area = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            indices = np.full(changed[area].shape, _TRANSPARENT_INDEX, np.uint8)
            indices[changed[area]] = palette.find_nearest_indices(colors[area][changed[area]])
            image = Image.fromarray(indices)
            image.putpalette(palette.colors.tobytes().ljust(3 * 256, b"\0"))
            if previous_colors is None:
                file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
            # GIF delays are in centiseconds; rounding the timestamps avoids cumulative drift.
            end_ticks = elapsed_ticks + tick_count
            duration = 10 * (round(100 * end_ticks / fps) - round(100 * elapsed_ticks / fps))
            offset = int(columns[0]), int(rows[0])
            file.writelines(
                GifImagePlugin.getdata(
                    image, offset, duration=duration, disposal=1, transparency=_TRANSPARENT_INDEX
                )
            )
            previous_colors, elapsed_ticks = colors, end_ticks
        file.write(b";")


def _pack_rgb(pixels: Pixels) -> NDArray[np.uint32]:
    """Pack the RGB channels of each pixel into one uint32."""
    colors: NDArray[np.uint32] = pixels.view("<u4")[..., 0] & 0xFFFFFF
    return colors


def _unpack_rgb(colors: NDArray[np.uint32]) -> Pixels:
    return colors.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]


class _Palette:
    """The most frequent colors exactly, plus a median-cut quantization for antialiased edges."""

    def __init__(self, samples: Sequence[Pixels]) -> None:
        packed_samples = [_pack_rgb(sample) for sample in samples]
        unique_colors, counts = np.unique(packed_samples, return_counts=True)
        by_frequency = _unpack_rgb(unique_colors[np.argsort(-counts, kind="stable")])
        image = Image.fromarray(np.ascontiguousarray(by_frequency[None]))
        image = image.quantize(_TRANSPARENT_INDEX - _EXACT_COLOR_COUNT, Image.Quantize.MEDIANCUT)
        quantized_colors = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
        colors = np.concatenate([by_frequency[:_EXACT_COLOR_COUNT], quantized_colors])
        self.colors: Pixels = colors[:_TRANSPARENT_INDEX]
        # Pillow's lookup drops the two low bits of each channel, which would turn white to gray.
        self._index_cache = np.zeros(2**24, np.uint8)
        """Packed color -> palette index + 1, or 0 if it is not cached yet."""

    def find_nearest_indices(self, colors: NDArray[np.uint32]) -> NDArray[np.uint8]:
        uncached = np.unique(colors[self._index_cache[colors] == 0])
        entries = self.colors.astype(np.float32)
        queries = _unpack_rgb(uncached).astype(np.float32)
        distances = (entries**2).sum(axis=1) - 2 * queries @ entries.T
        self._index_cache[uncached] = distances.argmin(axis=1) + 1
        return self._index_cache[colors] - np.uint8(1)


def write_mp4(frames: Iterable[tuple[Pixels, int]], fps: int, path: Path) -> None:
    """Write H.264 with 4:2:0 chroma, which browsers and presentation software support."""
    import av

    # Encode in memory, because PyAV does not report the cause of a failed disk write.
    with av.open(buffer := io.BytesIO(), "w", "mp4") as container:
        options = {"crf": "18", "preset": "veryfast", "tune": "animation"}
        stream = container.add_stream("libx264", fps, options)
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        # Without this tag, players infer the color matrix from the frame size.
        codec.colorspace = _BT_601
        elapsed_ticks = 0
        for pixels, tick_count in frames:
            if not elapsed_ticks:
                codec.height, codec.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgba").reformat(format="yuv420p")
            for _ in range(tick_count):
                frame.pts, elapsed_ticks = elapsed_ticks, elapsed_ticks + 1
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    path.write_bytes(buffer.getbuffer())
