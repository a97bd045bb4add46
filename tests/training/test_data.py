import collections
import os

import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax.training.config import Config, Images
from epsam_jax.training.data import Samples, batch_numbers, draw_knobs, first_live_batch, prefetch

COLOURS = [(40 * index, 10, 250) for index in range(6)]


def samples_of(source, seed=0, **settings):
    return Samples(Images(str(source), crop=16, resize=(16, 40), **settings), seed)


def colours_seen(samples, count):
    return [tuple(samples[index][0, 0]) for index in range(count)]


@pytest.fixture
def folder(tmp_path):
    for index, colour in enumerate(COLOURS):
        (tmp_path / f"artist{index % 2}" / "deeper").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (50, 40), colour).save(tmp_path / f"artist{index % 2}" / "deeper" / f"{index}.png")
    return tmp_path


def test_each_epoch_visits_every_nested_file_in_a_new_order(folder):
    seen = colours_seen(samples_of(folder), 12)
    assert sorted(seen[:6]) == sorted(seen[6:]) == COLOURS and seen[:6] != seen[6:]
    assert len(set(colours_seen(samples_of(folder, holdout=3), 12))) == 4


def test_bad_files_are_skipped_and_counted(folder):
    (folder / "notes.txt").write_text("hello")
    (folder / "cut.png").write_bytes(next(folder.rglob("*.png")).read_bytes()[:60])
    Image.new("RGB", (5, 500), "red").save(folder / "tiny.png")
    Image.new("L", (50, 50), 99).save(folder / "grey.jpg")
    samples = samples_of(folder)
    first = colours_seen(samples, 10)
    assert set(first) == set(COLOURS) and colours_seen(samples, 10) == first
    assert collections.Counter(samples.skipped.values()) == {"unreadable": 2, "tiny": 1, "grey": 1}
    assert (99, 99, 99) in colours_seen(samples_of(folder, skip_grey=False), 10)


def test_no_picture_link_or_name_ends_a_run_or_counts_twice(folder):
    (folder / "itself.png").symlink_to("itself.png")
    (folder / "nowhere.png").symlink_to("missing.png")
    (folder / "too long.png").symlink_to("n" * 300)
    for name in ("loop", "another loop"):
        (folder / name).symlink_to(".")
    os.mkfifo(folder / "pipe.png")
    (folder / "script.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 50 50\n")
    odd = {
        "garbled.png": ((50, 40), {"exif": b"Exif\0\0MM\0*\xff\xff"}),
        "Звёздная ночь.png": ((50, 40), {}),
        os.fsdecode(b"caf\xe9.png"): ((50, 40), {}),
        "n" * 251 + ".png": ((50, 40), {}),
        "ribbon.png": ((32, 20_001), {}),
    }
    colours = [(250, 40 * index, 10) for index in range(len(odd))]
    for colour, (name, (size, options)) in zip(colours, odd.items(), strict=True):
        Image.new("RGB", size, colour).save(folder / name, **options)
    samples = samples_of(folder)
    assert set(colours_seen(samples, len(samples))) == {*COLOURS, *colours}
    assert len(samples) - len(samples.skipped) == len(COLOURS) + len(odd)


def test_a_folder_with_no_usable_picture_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(ea.InputError, match="no usable picture"):
        samples_of(tmp_path)[0]


def test_batches_depend_only_on_their_number(folder):
    def batches(first, rows, threads):
        config = Config(steps=5, batch_size=4, loader_threads=threads)
        return np.stack(list(prefetch(samples_of(folder, flip=True, recolour=0.5), config, first, rows)))

    np.testing.assert_array_equal(batches(0, slice(0, 4), 1)[3:, 2:], batches(3, slice(2, 4), 3))


def test_reuse_pairs_each_batch_with_different_partners():
    pairs = [batch_numbers(step, 4) for step in range(64)]
    assert len(set(pairs)) == 64
    assert all(collections.Counter(side) == dict.fromkeys(range(16), 4) for side in zip(*pairs, strict=True))
    assert all(first_live_batch(step, 4) <= min(map(min, pairs[step:])) for step in range(64))


def test_eps_is_log_uniform():
    exponents = np.log10([draw_knobs(Config(), step).eps for step in range(500)])
    np.testing.assert_allclose(np.histogram(exponents, 4, (-4, 0))[0], 750, rtol=0.1)


def test_a_prepared_tensorflow_dataset(tmp_path, monkeypatch):
    os.environ["NO_GCE_CHECK"] = "true"
    tfds = pytest.importorskip("tensorflow_datasets")
    tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)

    class Swatches(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict({"image": tfds.features.Image()})
            )

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for index, colour in enumerate(COLOURS):
                Image.new("RGB", (50, 40), colour).save(tmp_path / f"{index}.png")
                yield index, {"image": tmp_path / f"{index}.png"}

    builder = Swatches(data_dir=tmp_path / "data", file_format="array_record")
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "data"))
    for name in ("swatches", builder.data_dir):
        assert sorted(colours_seen(samples_of(f"tfds:{name}"), 6)) == COLOURS
    with pytest.raises(ea.InputError, match="tfds build coco/2017"):
        samples_of("tfds:coco/2017")
