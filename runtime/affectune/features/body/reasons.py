"""Why a body signal is unusable, in the words that users see."""

STARTING = "just started"
SAMPLED_TOO_SLOWLY = "sampled too slowly"
FLAT = "flat or clipped"
NOISY = "too noisy"
IRREGULAR = "no steady rhythm"
NO_PULSE = "no pulse found"
NO_BREATH = "no breath found"
STUCK = "stuck at one value"
NO_CONTACT = "no skin contact"
SHORTED = "electrodes shorted"
NOT_SKIN = "not a skin temperature"
OFF_THE_WRIST = "off the wrist"
SHAKEN = "shaken"
MOTION_ARTEFACT = "motion artefact"
EXERCISING = "exercising"
RECOVERING = "recovering from exercise"

# These take a while to notice, so the rows just before them were wrong too.
NOTICED_LATE = (STUCK, OFF_THE_WRIST, EXERCISING)
