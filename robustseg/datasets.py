"""The stores in results/scenes as a torchgeo dataset."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely
import torch
from affine import Affine
from numpy.typing import NDArray
from torchgeo.datasets import GeoDataset

from robustseg.bands import match_bands
from robustseg.errors import UserError
from robustseg.grid import Block, Grid
from robustseg.scenes.store import Store

Sample = dict[str, Any]


class Stores(GeoDataset):
    """A sample's `image` holds physical values (bands, H, W), NaN where nothing was observed.

    `paths` is a store, a folder of stores, or several stores. The first gives the CRS, the resolution and, unless
    they are named, the bands. Other grids are read by nearest neighbour. Where scenes overlap, the first that
    observed a pixel gives it.
    """

    def __init__(
        self,
        paths: str | Path | Sequence[str | Path],
        *,
        bands: Sequence[str] | None = None,
        transforms: Callable[[Sample], Sample] | None = None,
    ) -> None:
        given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
        found = [store for path in given for store in ([path] if _is_store(path) else sorted(path.glob("[!.]*.zarr")))]
        if not found:
            raise UserError(f"There is no store in {', '.join(map(str, given))}. Run snakemake to make results/scenes.")
        self.paths, self.transforms = found, transforms
        self.stores = [Store(path) for path in found]
        first = self.stores[0]
        self.bands = tuple(bands or first.scene.kind.bands)
        for store in self.stores:
            if store.lacks_chunks():
                raise UserError(f"Part of {store.path} is missing. Make it again with snakemake --forcerun tile.")
            if None in match_bands(self.bands, store.scene.kind.bands):
                raise UserError(
                    f"{store.path} has the bands {', '.join(store.scene.kind.bands)}, not {', '.join(self.bands)}. "
                    "Name only stores of one kind, or the `bands` that they share."
                )
        a, b, _, d, e, _ = first.grid.coefficients
        self._res = (float(np.hypot(a, d)), float(np.hypot(b, e)))
        periods = [_period(store.scene.date) for store in self.stores]
        self.index = geopandas.GeoDataFrame(
            {"store": range(len(found))},
            index=pandas.IntervalIndex.from_tuples(periods, closed="both", name="datetime"),
            geometry=[_outline(store.grid, first.grid.crs) for store in self.stores],
            crs=first.grid.crs,
        )

    def __getitem__(self, query: Any) -> Sample:
        x, y, t = self._disambiguate_slice(query)
        in_time = self.index[self.index.index.overlaps(pandas.Interval(t.start, t.stop, closed="both"))]
        hits = in_time.iloc[:: t.step].cx[x.start : x.stop, y.start : y.stop]
        if hits.empty:
            raise IndexError(f"{query} lies outside the stores, which span {self.bounds}")
        transform = Affine(x.step, 0, x.start, 0, -y.step, y.stop)
        grid = Grid.of(self.crs, transform, round((y.stop - y.start) / y.step), round((x.stop - x.start) / x.step))
        image = np.full((len(self.bands), *grid.shape), np.nan, np.float32)
        for number in hits["store"]:
            self._fill(image, grid, self.stores[number])
        sample = {"image": torch.from_numpy(image), "transform": torch.tensor(tuple(transform), dtype=torch.float64)}
        return self.transforms(sample) if self.transforms else sample

    def _fill(self, image: NDArray, grid: Grid, store: Store) -> None:
        centres = grid.coordinates(*np.meshgrid(np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5))
        cols, rows = store.grid.pixels(*centres, grid.crs)
        wanted = np.isnan(image[0]) & (cols >= 0) & (cols < store.grid.width) & (rows >= 0) & (rows < store.grid.height)
        if wanted.any():
            cols, rows = cols[wanted].astype(int), rows[wanted].astype(int)
            block = Block(int(cols.min()), int(rows.min()), int(np.ptp(cols)) + 1, int(np.ptp(rows)) + 1)
            image[:, wanted] = store.read(self.bands, block)[:, rows - block.row, cols - block.col]


def _is_store(path: Path) -> bool:
    return (path / "zarr.json").is_file()


def _outline(grid: Grid, crs: str) -> shapely.Polygon:
    outline = shapely.box(0, 0, grid.width, grid.height).segmentize(max(grid.shape) / 16)
    return shapely.transform(outline, lambda at: np.column_stack(grid.coordinates(at[:, 0], at[:, 1], crs)))


def _period(date: str | None) -> tuple[pandas.Timestamp, pandas.Timestamp]:
    """The whole day or year. As in torchgeo, a scene without a date holds at any time."""
    if date is None:
        return pandas.Timestamp.min, pandas.Timestamp.max
    period = pandas.Period(date)
    return period.start_time, period.end_time
