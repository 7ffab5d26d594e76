"""The chosen numbers of the method that finds class sentences."""

# A round
CLASSES_A_ROUND = 10  # bounds a round's cost, however many classes there are
SHEETS_BY_HAND, NAMES_BY_HAND = 10, 32  # in one question; chat windows take about ten attachments
PHRASES = 8  # asked for each class: more than it keeps, so that the fit has a choice
MOST_SHOWN = 8  # images of a class, so that two classes fit one picture at the scorer's resolution
CAPTIONS, CONFUSIONS, MOST_TRIED = 2, 3, 30  # of each class, so that a question fits a small window

# The estimate
RIVAL_PROMPTS = 50  # of the memory, among which each fold picks its own best

# Novel classes
MOST_NAMES = 32  # that the LLM is asked about, which bounds the cost
FROM_A_NAME = 5  # phrases asked for; there are no images to choose among more
# No image can weigh such a phrase, so it stays light: a step for each 8 points of the templates' error.
WEIGHT_STEP, MOST_STEPS, ERROR_PER_STEP = 0.05, 5, 0.08
