"""The chosen numbers of the stages that search for templates and for class sentences."""

# seeds
FROM_EACH_LIST = 2  # of the library's general and specific templates; each costs a text for every class
MOST_TASK_WORDS = 12  # so that a template made of the task leaves room for the class's name

# feedback
MOST_NAMED = 3  # of the worst prompts, the confusions and the words, so that the meta-prompt stays short
LEAST_EFFECT = 0.02  # in loss; a word that moves it less is not named as helping or hurting

# edits
PARENTS = 4  # splices and swaps grow with its square
TEXTS = 240  # to embed, which sets the number of trials
FEWEST_TRIALS, MOST_TRIALS = 3, 30  # one of each kind of edit; more would fit the few images by chance
KEPT = 3  # so that near copies do not fill the memory

# ensemble
CHALLENGERS, MOST_CHANGES = 4, 3  # each further try is another chance to fit the base classes by luck
CONFIDENCE = 0.99  # high, since many templates are tried on the same few images
LEAST_GAIN = 0.01  # in loss; anything smaller is a tie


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
