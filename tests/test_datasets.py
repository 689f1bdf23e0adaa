import shutil

import numpy as np
import pandas
import pytest
import rasterio
from affine import Affine
from rasterio.warp import reproject
from torchgeo.datasets import RasterDataset
from torchgeo.samplers import GridGeoSampler

from robustseg.datasets import Stores
from robustseg.errors import UserError
from tests.support import TEN_METRES, UTM, run_jobs, write_raster

BANDS = ("B02", "B03", "B04", "B08")
NUMBERS = np.random.default_rng(0).integers(100, 4000, (2, 4, 64, 96), dtype="uint16")
NUMBERS[0, :, :8, :8] = 0
REFLECTANCE = np.where(NUMBERS, NUMBERS / 1e4, np.nan).astype("float32")


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    root = tmp_path_factory.mktemp("stores")
    for name, values in zip(("a_2020-05-01", "b_2021"), REFLECTANCE, strict=True):
        write_raster(root / "resources" / f"{name}.tif", values, names=BANDS, nodata=np.nan)
    write_raster(root / "resources" / "labels" / "labels_2020.tif", (NUMBERS[1, 0] > 2000).astype("uint8"))
    run_jobs(root, rules=("tile",))
    return root / "results" / "scenes"


def test_samples_line_up_with_one_of_torchgeos_own_datasets(stores):
    class Labels(RasterDataset):
        is_image = False

    both = Stores(stores / "b_2021.zarr", bands=["blue"]) & Labels(stores.parents[1] / "resources" / "labels")
    samples = [both[query] for query in GridGeoSampler(both, 32, 32)]
    assert len(samples) == 6
    for sample in samples:
        assert sample["image"].shape == (1, 32, 32)
        assert ((sample["image"][0] > 0.20005) == sample["mask"]).all()


def test_a_store_that_lost_a_chunk_is_refused_and_not_read_as_unobserved(stores, tmp_path):
    copy = shutil.copytree(stores / "b_2021.zarr", tmp_path / "b_2021.zarr")
    (copy / "red" / "c" / "0" / "0").unlink()
    with pytest.raises(UserError, match=r"Part of .*b_2021\.zarr is missing"):
        Stores(copy)


def test_time_picks_the_scene_and_later_scenes_fill_gaps(stores):
    dataset = Stores(stores)
    july = slice(pandas.Timestamp("2021-07-01"), pandas.Timestamp("2021-07-02"))
    np.testing.assert_allclose(dataset[:, :, july]["image"], REFLECTANCE[1], atol=1e-6)
    np.testing.assert_allclose(dataset[:]["image"], np.where(NUMBERS[0], *REFLECTANCE), atol=1e-6)
    with pytest.raises(IndexError):
        dataset[0:100, 0:100]


def test_another_crs_reads_as_gdal_warps_it(stores):
    dataset = Stores(stores / "a_2020-05-01.zarr", bands=["red"])
    dataset.crs, dataset.res = rasterio.CRS.from_epsg(32749).to_wkt(), 7.0
    sample = dataset[:]
    expected = np.full(sample["image"].shape[1:], np.nan, "float32")
    grids = {"src_transform": TEN_METRES, "dst_transform": Affine(*sample["transform"].tolist()[:6])}
    reproject(REFLECTANCE[0, 2], expected, src_crs=UTM, dst_crs="EPSG:32749", dst_nodata=np.nan, **grids)
    assert np.isclose(sample["image"][0], expected, atol=1e-6, equal_nan=True).mean() > 0.995


def test_a_missing_band_or_store_is_named(stores, tmp_path):
    with pytest.raises(UserError, match=r"a_2020-05-01.zarr has the bands .* not vv"):
        Stores(stores, bands=["vv"])
    with pytest.raises(UserError, match="no store"):
        Stores(tmp_path)
