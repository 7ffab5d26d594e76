"""The chosen numbers of the stages that search for templates. Most bound the texts to embed."""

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
