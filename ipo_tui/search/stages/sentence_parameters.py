"""The chosen numbers of the method that finds and weighs class sentences."""

# A round
CLASSES_A_ROUND = 10  # bounds a round's cost, however many classes there are
SHEETS_BY_HAND, NAMES_BY_HAND = 10, 32  # in one question; chat windows take about ten attachments
PHRASES = 8  # asked for each class: more than it keeps, so that the fit has a choice
MOST_SHOWN = 8  # images of a class, so that two classes fit one picture at the scorer's resolution
CAPTIONS, CONFUSIONS, MOST_TRIED = 2, 3, 30  # of each class, so that a question fits a small window

# The fit
LIGHTEST, HEAVIEST = 0.05, 10.0  # logits for one standard deviation; a lighter sentence is not worth reading
USUAL_WEIGHT = 0.3  # the penalty pulls towards it, so that with few images all that was said counts alike
MOST_UNLIKE, RIVALS = 2, 2  # with free subtraction, any phrases fit as well as true ones
UNSAID_AUROC = 0.8  # what nobody said of a class needs strong evidence, on both halves of the images
MOST_IMAGES, FEWEST_SHOTS = 4096, 16  # past these, more images cost time and change little

# Cross-validation
PENALTIES = (10.0, 3.0, 1.0, 0.3)  # from nearly equal weights to nearly free ones
SHARES = (0.0, 0.3, 0.5, 0.7, 0.9)  # of the residual; never 1, so that the words always count
TEMPERATURES = (0.5, 1.0, 2.0, 4.0)  # shares are compared at their best, so that confidence does not decide
UNTUNED_PENALTY, UNTUNED_SHARE = 3.0, 0.5  # middle values, where no image can be held out
FOLDS = 4  # at 4 shots, each then holds out one image of a class
ENOUGH_HELD_OUT = 500  # images; further folds cost time and seldom change the choice

# The estimate
ESTIMATE_FOLDS = 8  # each fit then has most of the images, as the result does
RIVAL_PROMPTS = 50  # of the memory, among which each fold picks its own best

# Novel classes
MOST_NAMES = 32  # that the LLM is asked about, which bounds the cost
FROM_A_NAME = 5  # phrases asked for; there are no images to choose among more
# No image can weigh such a phrase, so it stays light: a step for each 8 points of the templates' error.
WEIGHT_STEP, MOST_STEPS, ERROR_PER_STEP = 0.05, 5, 0.08
