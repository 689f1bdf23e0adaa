"""A scene as a Zarr store: one 16-bit array a band, which xarray opens with its CRS and physical values."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import zarr
from filelock import FileLock
from numpy.typing import NDArray
from pyproj import CRS

from robustseg.bands import UNITS, match_bands
from robustseg.compute import map_blocks
from robustseg.errors import UserError
from robustseg.files import replacing
from robustseg.grid import Block, Grid
from robustseg.packing import CODEC, COMPRESSOR, FILL, unpack
from robustseg.scenes.layers import read_packed
from robustseg.scenes.optical.screening import CLOUD_ARRAY, CloudScreen
from robustseg.scenes.readers import describe
from robustseg.scenes.sampling import is_fill
from robustseg.scenes.scene import Scene, SceneEntry
from robustseg.scenes.sources import closing_sources

FORMAT_VERSION = 1
CHUNK_PX = 1024


class Store:
    def __init__(self, path: Path) -> None:
        attributes: dict = dict(zarr.open_group(path, mode="r").attrs)
        if attributes["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} was made by a newer robustseg. Upgrade robustseg, or delete the store.")
        self.path, self.scene = path, SceneEntry.model_validate(attributes["scene"])
        self.grid = self.scene.grid
        self._arrays = {band: zarr.open_array(path / band, mode="r") for band in self.scene.kind.bands}
        self._observed, self._cloudy = np.zeros([2, *(-(-side // CHUNK_PX) for side in self.grid.shape)], bool)
        self._observed.flat[attributes["observed_chunks"]] = True
        self._cloudy.flat[attributes.get("cloudy_chunks", [])] = True
        self._cloud = zarr.open_array(path / CLOUD_ARRAY, mode="r") if self._cloudy.any() else None

    def lacks_chunks(self) -> bool:
        """Zarr reads a missing chunk as its fill value, without a word."""
        return not all((self.path / name).exists() for name in self._chunk_files())

    def _chunk_files(self) -> Iterator[str]:
        for array, written in (dict.fromkeys(self._arrays, self._observed) | {CLOUD_ARRAY: self._cloudy}).items():
            yield from (f"{array}/c/{row}/{col}" for row, col in np.argwhere(written))

    def is_empty(self, block: Block) -> bool:
        """Whether every chunk that the block touches is without an observed pixel. Reads nothing."""
        return not self._observed[_chunks_of(block)].any()

    def read(self, bands: Sequence[str], block: Block) -> NDArray[np.float32]:
        """Physical values (bands, height, width). A pixel that was not observed is NaN in every band."""
        arrays = [
            self._arrays[name or band] for band, name in zip(bands, match_bands(bands, self._arrays), strict=True)
        ]
        packed = np.stack([array[block.slices] for array in arrays])
        if self._cloud is not None and self._cloudy[_chunks_of(block)].any():
            np.copyto(packed, FILL, where=np.asarray(self._cloud[block.slices]))
        return unpack(packed, self.scene.kind.units.step)


def tile_scene(scene: SceneEntry, store: Path) -> None:
    """Write the store, holding one chunk of each band a thread."""
    with _lock(store):
        _write(scene, store)


def open_store(scene: SceneEntry, store: Path) -> Store:
    """Open the scene's store, making it again if any of it was deleted to free the disk."""
    with _lock(store):
        if not _is_whole(store, scene):
            _write(scene, store)
    return Store(store)


def _is_whole(store: Path, scene: SceneEntry) -> bool:
    try:
        opened = Store(store)
    except FileNotFoundError:
        return False
    return opened.scene.fingerprint == scene.fingerprint and not opened.lacks_chunks()


def _chunks_of(block: Block) -> tuple[slice, ...]:
    return tuple(slice(part.start // CHUNK_PX, -(-part.stop // CHUNK_PX)) for part in block.slices)


def _lock(store: Path) -> FileLock:
    # Two jobs may miss the same store, and neither may replace it while the other reads.
    return FileLock(store.parent / ".locks" / store.name)


@closing_sources()
def _write(entry: SceneEntry, store: Path) -> None:
    scene = describe(entry.path).checked()
    # The workers of a cluster have working folders of their own.
    with replacing(store.absolute()) as draft:
        root = zarr.create_group(draft)
        _write_coordinates(root, scene.grid)
        units = scene.kind.units
        for band in entry.kind.bands:
            root.create_array(
                band,
                shape=scene.grid.shape,
                chunks=(CHUNK_PX, CHUNK_PX),
                dtype="int16",
                fill_value=FILL,
                compressors=COMPRESSOR,
                dimension_names=("y", "x"),
                attributes={
                    "scale_factor": units.step,
                    "_FillValue": FILL,
                    "units": units.name,
                    "grid_mapping": "spatial_ref",
                    "coordinates": "spatial_ref",
                },
            )
        arrays = {band: draft / band for band in entry.kind.bands}
        chunks = list(scene.grid.blocks(CHUNK_PX))
        clouds = CloudScreen.start(root, scene, CHUNK_PX)
        observed = list(map_blocks(partial(_write_chunk, scene, arrays, clouds), chunks))
        cloudy = clouds.finish(root) if clouds else set()
        root.update_attributes(
            {
                "format_version": FORMAT_VERSION,
                "scene": entry.model_dump(mode="json"),
                "observed_chunks": np.flatnonzero(observed).tolist(),
                "cloudy_chunks": [number for number, chunk in enumerate(chunks) if chunk in cloudy],
            }
        )


def _write_chunk(scene: Scene, arrays: dict[str, Path], clouds: CloudScreen | None, block: Block) -> bool:
    step = UNITS[scene.modality].step
    packed = {band: read_packed(scene.layers[band], scene.grid, block, step) for band in arrays}
    hidden = np.zeros((block.height, block.width), bool)
    for values in packed.values():
        hidden |= values == FILL
    if scene.modality == "optical":
        hidden |= is_fill(list(packed.values()))
    if scene.screen:
        hidden |= scene.screen.hidden(scene.grid, block)
    if hidden.all():
        return False
    for band, values in packed.items():
        np.copyto(values, FILL, where=hidden)
        _save(values, arrays[band] / f"c/{block.row // CHUNK_PX}/{block.col // CHUNK_PX}")
    if clouds:
        clouds.note(block, packed)
    return True


def _save(values: NDArray[np.int16], file: Path) -> None:
    if values.shape != (CHUNK_PX, CHUNK_PX):
        values = np.pad(values, [(0, CHUNK_PX - side) for side in values.shape], constant_values=FILL)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(CODEC.encode(np.ascontiguousarray(values)))


def _write_coordinates(root: zarr.Group, grid: Grid) -> None:
    reference = CRS(grid.crs).to_cf() | {"GeoTransform": " ".join(map(repr, grid.transform.to_gdal()))}
    root.create_array("spatial_ref", shape=(), dtype="int32", attributes=reference)
    # A rotated grid has no axes to list: its GeoTransform alone places it.
    if grid.transform.b == grid.transform.d == 0:
        root.create_array("x", data=grid.coordinates(np.arange(grid.width) + 0.5, 0)[0], dimension_names=("x",))
        root.create_array("y", data=grid.coordinates(0, np.arange(grid.height) + 0.5)[1], dimension_names=("y",))
