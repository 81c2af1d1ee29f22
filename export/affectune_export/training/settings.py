"""Training settings, and their TOML file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affectune.core.errors import AffectuneError
from affectune.core.files import typed_path
from affectune.core.kinds import VOICE
from affectune.core.settings import checked, number, numbers_by_name, read_toml


@dataclass(frozen=True)
class Settings:
    """How one encoder is trained. docs/training.md lists the keys."""

    seed: int = number(0, 0, 2**32 - 1)
    # Small networks trained side by side, and exported as one.
    members: int = number(4, 1, 32)
    width: int = number(16, 1, 512)
    layers: int = number(1, 1, 4)
    window_rows: int = number(12, 2, 10_000)
    batch_windows: int = number(192, 1, 4096)
    steps: int = number(300, 1, 10**7)
    # Training stops after this many steps without a better score on the people held out.
    patience: int = number(100, 1, 10**7)
    learning_rate: float = number(0.01, 1e-7, 1.0)
    weight_decay: float = number(0.5, 0.0, 100.0)
    dropout: float = number(0.2, 0.0, 0.95)
    # Each window's inputs are shifted by this many standard deviations, as by another person or device.
    shift: float = number(0.3, 0.0, 10.0)
    # The chance that a person's windows lose each signal but one.
    signal_dropout: float = number(0.3, 0.0, 1.0)
    # The chance that it loses each of a signal's further blocks, which stored features may lack.
    block_dropout: float = number(0.2, 0.0, 1.0)
    # The chance that its `heart` is another window's where `heart_long` stays, so that the latter is trusted.
    heart_swapping: float = number(0.0, 0.0, 1.0)
    # At 1, unpleasant, neutral and pleasant rows are drawn equally often; at 0, as often as they occur.
    balance: float = number(0.0, 0.0, 1.0)
    # What the loss adds for the squared mean estimate of a person's neutral rows.
    neutral_penalty: float = number(0.0, 0.0, 100.0)
    # By corpus: a factor on its share of the windows, which is otherwise the root of its number of people.
    weights: Mapping[str, float] = numbers_by_name(0.001, 1000.0)
    # The most copies of each sound, through other rooms, microphones, noises and pitches.
    augment: int = number(8, 0, 100)
    # With one corpus, the domain shift to expect in those who calibrate: 1 is another language and place.
    strangeness: float = number(0.0, 0.0, 2.0)
    # How far people's usual readings differ. Above 0, each uncalibrated person finds their own zero.
    zero_spread: float = number(0.0, 0.0, 1.0)
    # An ONNX graph from sound to vectors, and the sound that it is given at each row.
    front_end: str = ""
    front_end_seconds: float = number(2.0, 0.5, 30.0)
    folds: int = number(3, 2, 20)
    pool_bytes: int = number(300_000, 0, 10**9)


# Where an encoder's best differs from the defaults above.
PRESETS = read_toml(Path(__file__).with_name("presets.toml"))
# And where it does for a network that starts from another model's.
FINE_TUNING = {"learning_rate": 0.003}


def read_settings(path: str | Path | None, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Read a settings file: keys at the top are for every encoder, and those under `[NAME]` for one."""
    shared, own = _by_encoder(read_toml(Path(path)) if path else {}, path)
    for table in (shared, *own.values()):
        if path and table.get("front_end"):
            table["front_end"] = str(Path(path).parent / typed_path(table["front_end"]))
    overrides = checked(Settings, overrides or {}, "the options")
    return shared | overrides | {name: table | overrides for name, table in own.items()}


def settings_for(encoders: list[str], given: Mapping[str, Any], fine_tuned: Mapping) -> dict[str, Settings]:
    """Give each encoder its settings. The stored ones of those that are `fine_tuned` fix their shape."""
    shared, own = _by_encoder(given, "the settings")
    if unknown := [name for name in own if name not in encoders]:
        raise AffectuneError(
            f"the settings name an encoder [{unknown[0]}], but the corpus gives {', '.join(encoders)}"
        )
    found = {}
    for name in encoders:
        chosen = shared | own.get(name, {})
        if name in fine_tuned:
            shape = {key: fine_tuned[name][key] for key in ("members", "width", "layers")}
            if changed := [key for key, value in shape.items() if chosen.get(key, value) != value]:
                raise AffectuneError(
                    f"{name} has {changed[0]} = {shape[changed[0]]} in the model that it starts from; "
                    f"leave {changed[0]} out of the settings"
                )
            chosen = FINE_TUNING | chosen | shape
        found[name] = Settings(**PRESETS.get(name, {}) | chosen)
    return found


def voice_settings(given: Mapping[str, Any]) -> Settings:
    """Give the settings that name the front end, which is needed before the corpus shows its encoders."""
    shared, own = _by_encoder(given, "the settings")
    return Settings(**shared | own.get(VOICE, {}))


def _by_encoder(given: Mapping[str, Any], source: object) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    own = {name: table for name, table in given.items() if isinstance(table, dict) and name != "weights"}
    shared = {name: value for name, value in given.items() if name not in own}
    return checked(Settings, shared, source), {name: checked(Settings, own[name], source) for name in own}
