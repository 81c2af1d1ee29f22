"""What the guide says in each phase, on the page and in the terminal alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from affectune.core.items import Audio
from affectune.core.kinds import FACE
from affectune.ui.guide.machine import ACTIONS, DEAF, Guide, is_working
from affectune.ui.guide.plan import make_plan
from affectune.ui.sensors import SensorStatus

# The phases that belong to one prompt.
STEP_PHASES = ("prepare", "record", "missed", "rate", "paused")
RATE_AGAIN = '"Rate again" starts over: your first new rating takes the place of all these.'
NO_SPEECH = 'Too little speech was heard. Speak from "Speak now" until the time is up.'


@dataclass
class Scene:
    """All that a display needs to show the guide at one moment."""

    heading: str = ""
    text: str = ""
    notes: list[str] = field(default_factory=list)
    warning: str = ""
    sentence: str = ""
    # Names the recording that is being rated, so that a placed mark stays with it; and where the mark starts.
    attempt: float = 0.0
    suggestion: tuple[float, float] = (0.0, 0.0)
    # The share of the present countdown that has passed.
    progress: float = 0.0
    step: int = 0
    steps: int = 0
    sensors: Sequence[SensorStatus] = ()
    phase: str = ""
    turn: int = 0
    # The label of each action that does something now, and each key's action.
    actions: dict[str, str] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)


def scene_of(guide: Guide) -> Scene:
    """Describe the guide's present phase."""
    with guide.changed:
        phase, actions = guide.phase, guide.actions()
        describe = _check if phase == "check" else _step if phase in STEP_PHASES else _ending
        scene = describe(guide)
        scene.phase, scene.turn = phase, guide.turn
        scene.actions = {name: ACTIONS[name].label for name in actions}
        scene.keys = {ACTIONS[name].key or "Enter": name for name in actions}
        # Where it is the advised way on, Enter does it too.
        if "resume" in actions or phase == "missed" or actions[:1] == ["restart"]:
            scene.keys["Enter"] = actions[0]
        return scene


def _check(guide: Guide) -> Scene:
    scene = Scene("Sensor check", "Put the sensors on and sit comfortably.", sensors=guide.sensors.listed())
    if any(sensor.signal == Audio.signal for sensor in scene.sensors):
        scene.text += " Say a few words, as you usually speak."
    kept = "features, never sound," if guide.features_only else "all signals, any sound included,"
    scene.notes = [f"Your ratings and {kept} are stored on this device.", *filter(None, guide.message)]
    scene.notes += ["No picture is stored or shown." for sensor in scene.sensors if sensor.signal == FACE]
    passing = list(filter(is_working, guide.counted_on()))
    if not (encoders := guide.ready_encoders()):
        scene.warning = "Waiting for a usable signal."
    elif missing := [sensor.title for sensor in scene.sensors if sensor not in passing]:
        scene.warning = f"Nothing usable from: {', '.join(missing)}. Wait for it, or start without it."
    else:
        prompts, first_round = make_plan(encoders)
        ready = f"Ready: {len(prompts)} short prompts, each followed by your rating."
        scene.notes.insert(0, f"{ready} You can stop after {first_round}, and skip any that you dislike.")
    return scene


def _step(guide: Guide) -> Scene:
    prompt, left = guide.prompt, guide.seconds_left
    failed = guide.attempt.failed_sensors() if guide.attempt else []
    faults = " ".join(f"{sensor.title}: {sensor.word}." for sensor in failed)
    wait = "Read it silently, and wait for the recording." if prompt.sentence else prompt.manner.advice
    scene = Scene(f"Get ready: {math.ceil(left)}", prompt.text, [wait], "", prompt.sentence)
    match guide.phase:
        case "record":
            scene.heading = f"{'Speak now' if prompt.sentence else 'Stay with it'}: {math.ceil(left)} s"
            scene.notes = [prompt.manner.advice]
            scene.progress, scene.warning = 1 - left / prompt.seconds, faults
        case "missed":
            cause = faults or (NO_SPEECH if prompt.sentence else "No signal was usable.")
            heading = "Not heard" if cause == NO_SPEECH else "Signal lost"
            scene = Scene(heading, "That step was not recorded whole. Redo it?", warning=cause)
        case "rate" if guide.attempt:
            # Acting aims at its prompt. A feeling may not come at all, so its rating is not led.
            suggestion = prompt.aim if prompt.manner.acted else (0.0, 0.0)
            scene = Scene("Rate", prompt.manner.question, [f"The prompt was: {prompt.text}"])
            scene.attempt, scene.suggestion = guide.attempt.end, suggestion
        case "paused":
            note = "A recording that was cut short starts again when you go on."
            scene = Scene("Paused", "No sound is kept while paused.", [note])
    if guide.index in guide.ratings:
        scene.notes.append("Your earlier rating of this step stands until you confirm another.")
    scene.step, scene.steps = guide.index + 1, len(guide.prompts)
    unheard = Audio.signal if guide.phase in DEAF else None
    scene.sensors = [sensor for sensor in guide.sensors.listed() if sensor.signal != unheard]
    return scene


def _ending(guide: Guide) -> Scene:
    rated, steps = len(guide.ratings), len(guide.prompts)
    match guide.phase:
        case "enough":
            notes = [
                f"You can stop here. The other {steps - guide.first_round} prompts make the reading surer."
            ]
            taught = {name for index in guide.ratings for name in guide.prompts[index].encoders}
            if untaught := {name for prompt in guide.prompts for name in prompt.encoders} - taught:
                notes.append(f"The {' and '.join(sorted(untaught))} reading is tuned only if you go on.")
            if doubt := guide.doubt():
                return Scene("First round done", "Please check your ratings.", [RATE_AGAIN], doubt)
            some = f"{rated} of its {guide.first_round} steps are rated."
            text = some if rated < guide.first_round else "That is enough for a first tuning."
            return Scene("First round done", text, notes)
        case "asking":
            note = "Those are saved if you stop here." if rated else "Nothing is saved if you stop."
            return Scene("Finish early?", f"{rated} of {steps} steps are rated.", [note])
        case "doubted":
            later = '"Decide later" stores them, and nothing uses them until you accept them.'
            notes = ["The sensors have stopped." if guide.source_ended else RATE_AGAIN, later]
            return Scene("Not saved yet", "Please check your ratings.", notes, guide.doubt() or "")
        case "failed":
            return Scene("Not saved yet", "Your ratings are still here.", warning=guide.message[0])
        case "done" | "closed":
            return Scene(guide.message[0], guide.message[1], guide.message[2:])
    return Scene("Saving", "Fitting the reading to your ratings.") if guide.phase == "saving" else Scene()
