"""What could be assembled in place of affectune, on the same inputs. It needs the `rivals` extra."""

import math
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import faiss
import neurokit2
import numpy as np
import opensmile
import pandas
import torch

from affectune.head.prior import MAX_QUERIES, Pool
from affectune.model.folder import Model
from affectune.people.fitting import Tuner
from affectune_export.data.loading import load_corpora
from affectune_export.evaluation.folds import Published
from affectune_export.evaluation.published import Search
from affectune_export.evaluation.scoring import Part
from affectune_export.hypergraph.inputs import load_trials
from affectune_export.hypergraph.learner import HypergraphLearner, LearnerSettings
from tools.bench.costs import AFFECTUNE, CPU, ENGINES, WALL, calibrate_speaker, cost, cpu_seconds
from tools.bench.inputs import TILE_SECONDS, corpus_of, recording
from tools.bench.readings import ROW_SECONDS, calibrate, load
from tools.bench.streaming import PUSH_SECONDS, chunks_of, milliseconds
from tools.bench.suites import PROJECT, Bench, Row, suite

WINDOW_SECONDS = 10
POOL_ENTRIES, FITTED_PEOPLE = 100_000, 6
# The size of ASCERTAIN: people, each one's trials, and each modality's features.
PEOPLE, TRIALS, WIDTHS = 58, 36, {"ecg": 32, "gsr": 31, "eeg": 88, "emo": 72}
OURS, THEIRS = "affectune", "the rival"

warnings.filterwarnings("ignore", module="neurokit2")
torch.set_num_threads(1)


@suite
def stack(bench: Bench) -> Iterator[Row]:
    """openSMILE's eGeMAPS once over the sound, NeuroKit2 on 10 s for each row, and two GRU steps in torch."""
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.LowLevelDescriptors)
    networks, person = [torch.nn.GRU(width, 64) for width in (25, 16)], calibrate_speaker(bench)
    for room in ("speech", "a quiet room"):
        folder = recording(bench, quiet=room != "speech")
        signals, rows, chunks = load(folder)[0], [], chunks_of(folder, PUSH_SECONDS)
        (ecg, _), (eda, _) = signals["ecg"], signals["eda"]
        ecg_rate, eda_rate = len(ecg) // TILE_SECONDS, len(eda) // TILE_SECONDS
        for start in np.arange(0, TILE_SECONDS - WINDOW_SECONDS, ROW_SECONDS):
            began = time.process_time()
            heart = ecg[int(start * ecg_rate) :][: WINDOW_SECONDS * ecg_rate]
            neurokit2.ecg_peaks(neurokit2.ecg_clean(heart, ecg_rate), ecg_rate)
            neurokit2.eda_process(eda[int(start * eda_rate) :][: WINDOW_SECONDS * eda_rate], eda_rate)
            with torch.inference_mode():
                for network in networks:
                    network(torch.ones(1, network.input_size))
            rows.append(time.process_time() - began)
        voice = cpu_seconds(partial(smile.process_signal, *signals["audio"]), 1) / TILE_SECONDS
        theirs = 1000 * (voice + np.median(rows) / ROW_SECONDS)
        ours = {f"times {own}'s": theirs / milliseconds(chunks, person=person, engine=own) for own in ENGINES}
        yield room, {"CPU ms a second": theirs, **ours}
    yield "importing them", cost("-c", "import neurokit2, opensmile, torch", repeat=2)


@suite
def wav2vec2(bench: Bench) -> Iterator[Row]:
    """wav2vec2-base alone, on 2 s of speech at a time. It needs the `distil` extra, and downloads it."""
    from transformers import Wav2Vec2Model

    network = Wav2Vec2Model.from_pretrained("facebook/wav2vec2-base-960h").eval().requires_grad_(False)
    sound, rate = load(recording(bench))[0]["audio"]
    spent = cpu_seconds(partial(network, torch.tensor(sound[None, : 2 * int(rate)])), 10)
    yield "speech", {"CPU ms a second": 1000 * spent / 2}


@suite
def report(bench: Bench) -> Iterator[Row]:
    """Wall seconds for a report on WESAD's wristbands, and for NeuroKit2 on their signals, on one core."""
    people, theirs = bench.people("wesad"), 0.0
    for person in people:
        signals, began = load(person / "recording")[0], time.perf_counter()
        neurokit2.eda_process(signals["eda"][0], sampling_rate=4)
        neurokit2.ppg_process(signals["ppg"][0], sampling_rate=64)
        theirs += time.perf_counter() - began
    command = [
        *AFFECTUNE,
        "report",
        corpus_of("wesad", people),
        "--out",
        "FRESH.html",
        "--table",
        "FRESH.csv",
    ]
    for jobs in (2, 1):
        yield f"`--jobs {jobs}`", {OURS: cost(*command, "--jobs", jobs)[WALL], THEIRS: theirs}


@suite
def fitting(bench: Bench) -> Iterator[Row]:
    """Fitting a voice from its features, and fine-tuning the published network with one seed."""
    tuner = Tuner(model := Model())
    corpora = bench.people("emodb"), bench.people("ravdess")[:FITTED_PEOPLE]
    training, timed = (load_corpora([corpus_of("voices", own)], context=model.context) for own in corpora)
    rival = Published({"voice": model.encoders["voice"]}, training, Search())

    def ours(own: Part) -> None:
        tuner.fit([], {"calibration": tuner.examples(own.recording, own.recording.labels)})

    def theirs(own: Part) -> None:
        for target, generic in rival.generics.items():
            generic.personalise({"": rival.halves(target, [own])})

    parts = [Part(first, np.isfinite(first.ratings()).any(axis=1)) for first, _ in timed.values()]
    fits = {OURS: ours, THEIRS: theirs}
    yield (
        "a person",
        {name: np.mean([cpu_seconds(partial(fit, own)) for own in parts]) for name, fit in fits.items()},
    )


@suite
def search(bench: Bench) -> Iterator[Row]:
    """A calibration's search of the pool, and FAISS's flat indexes on the same points and queries.

    Ours is the very call that calibrating the timed speaker makes: it weighs every entry by its rating, and
    ranks people. FAISS only finds each query's three nearest entries, which is less work. The large pool is
    the starter's, drawn again and again with noise.
    """
    signals, labels = load(recording(bench))
    with mock.patch.object(Pool, "nearest_people", autospec=True, side_effect=Pool.nearest_people) as spy:
        calibrate({"audio": signals["audio"]}, labels)
    (starter, own, *settings), random = spy.call_args.args, np.random.default_rng(0)
    queries = own.embedding[:: math.ceil(len(own.times) / MAX_QUERIES)]
    drawn = starter.select(np.arange(POOL_ENTRIES) % len(starter))
    points = (drawn.centroids + random.normal(0, 4, drawn.centroids.shape)) * drawn.step
    people = np.cumsum(np.diff(drawn.people, prepend=drawn.people[0]) != 0)
    for pool in (starter, Pool.quantise(points, drawn.ratings, drawn.generic, people)):
        searches = {OURS: partial(pool.nearest_people, own, *settings)}
        for name, kind in (("FAISS, 8-bit", "SQ8"), ("FAISS, float", "Flat")):
            entries = _padded(pool.centroids * pool.step)
            index = faiss.index_factory(entries.shape[1], kind)
            index.train(entries)
            index.add(entries)
            searches[name] = partial(index.search, _padded(queries), 3)
        times = {name: 1000 * cpu_seconds(each, 9) for name, each in searches.items()}
        yield f"{len(queries)} queries among {len(pool):,} x {len(pool.step)}, ms", times


def _padded(points: np.ndarray) -> np.ndarray:
    """FAISS's fast code needs a multiple of 16 dimensions."""
    return np.pad(points, ((0, 0), (0, -points.shape[1] % 16)))


@suite
def hypergraph(_: Bench) -> Iterator[Row]:
    """VM2HL on a simulated study with half its trials rated, and the paper's dense equations."""
    random = np.random.default_rng(0)
    person, response = np.arange(PEOPLE).repeat(TRIALS), random.normal(size=PEOPLE * TRIALS)
    table = {"person": person, "trial": np.arange(len(person))}
    table["valence"] = np.where(random.random(len(person)) < 0.5, np.nan, response > 0)
    for name in (f"{modality}.f{column}" for modality, width in WIDTHS.items() for column in range(width)):
        table[name] = random.normal(0, 0.15) * response + random.normal(size=len(person))
    table |= {f"personality.t{trait}": random.normal(4, 1, PEOPLE)[person] for trait in range(5)}
    pandas.DataFrame(table).to_csv(path := Path("trials.csv").absolute(), index=False)

    study, learner = load_trials(path), HypergraphLearner(LearnerSettings(refined=False), classes=True)
    ours = cpu_seconds(partial(learner.fit, study.trials, study.ratings["valence"]))
    dense = partial(cost, "-m", "helpers.dense_hypergraph", path, cwd=PROJECT / "tests")
    yield f"{len(person):,} trials", {OURS: ours, THEIRS: dense("valence")[CPU] - dense()[CPU]}
