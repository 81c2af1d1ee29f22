"""How much a file may hold. Each limit lies well above real use."""

MAX_FILE_BYTES = 16 << 30
# For XDF, BDF, AcqKnowledge and FIT, which their libraries load whole.
MAX_LOADED_BYTES = 1 << 30
MAX_UNPACKED_BYTES = 256 << 20
MAX_ZIP_MEMBERS = 20_000
MAX_LINE_CHARS = 1 << 20
# A spreadsheet may save all of its 1,048,576 rows.
MAX_BLANK_LINES = 2_000_000
MAX_SPREADSHEET_CELLS = 4_000_000
MAX_COLUMNS = 16_384
MAX_RATINGS = 2_000_000
MAX_MARKERS = 200_000
MAX_SECONDS = 14 * 86_400
MAX_START_APART = 86_400
MAX_BODY_RATE = 20_000
MAX_NUMBERS_A_SECOND = 250_000
AUDIO_RATES = (4_000, 384_000)
MAX_AUDIO_CHANNELS = 64
# Of one picture: more than 8K video has.
MAX_PIXELS = 40_000_000
