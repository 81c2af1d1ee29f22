"""From pictures to the measures of a face. No picture gets any further than this folder and the camera."""
