"""The measures of a face: what one look at a picture gives, and all that is kept of it.

Recordings hold these columns, so they never change.
"""

# How many faces there are (2 stands for more); the width across the eyes in pixels; the degrees by which
# the face is turned from the camera; its highlights, of 255; and the seconds since the picture last changed.
CONDITIONS = ("faces", "width", "turn", "light", "unchanged")
# From 0 to 1, in the order of MediaPipe's graph.
BLENDSHAPES = tuple(
    """neutral browDownLeft browDownRight browInnerUp browOuterUpLeft browOuterUpRight cheekPuff
    cheekSquintLeft cheekSquintRight eyeBlinkLeft eyeBlinkRight eyeLookDownLeft eyeLookDownRight eyeLookInLeft
    eyeLookInRight eyeLookOutLeft eyeLookOutRight eyeLookUpLeft eyeLookUpRight eyeSquintLeft eyeSquintRight
    eyeWideLeft eyeWideRight jawForward jawLeft jawOpen jawRight mouthClose mouthDimpleLeft mouthDimpleRight
    mouthFrownLeft mouthFrownRight mouthFunnel mouthLeft mouthLowerDownLeft mouthLowerDownRight mouthPressLeft
    mouthPressRight mouthPucker mouthRight mouthRollLower mouthRollUpper mouthShrugLower mouthShrugUpper
    mouthSmileLeft mouthSmileRight mouthStretchLeft mouthStretchRight mouthUpperUpLeft mouthUpperUpRight
    noseSneerLeft noseSneerRight""".split()  # noqa: SIM905
)
# Points of MediaPipe's mesh on the right half of the face, each with its twin on the left.
LIPS = {61: 291, 78: 308, 40: 270, 81: 311, 91: 321, 178: 402, 37: 267, 84: 314}
EYELIDS = {133: 362, 159: 386, 145: 374, 160: 387, 144: 373, 158: 385, 153: 380}
BROWS = {46: 276, 52: 282, 55: 285, 70: 300, 105: 334, 107: 336}
CHEEKS_AND_JAW = {98: 327, 205: 425, 50: 280, 172: 397, 149: 378, 234: 454}
MIDLINE = {point: point for point in (10, 9, 168, 1, 0, 13, 14, 17, 152)}
TWINS = LIPS | EYELIDS | BROWS | CHEEKS_AND_JAW | MIDLINE
# Each pair's mean place, with the head straight, in widths: outwards, down and back from between the eyes.
SHAPE = tuple(f"{axis}{point}" for point in TWINS for axis in "xyz")
COLUMNS = (*CONDITIONS, *BLENDSHAPES, *SHAPE)
