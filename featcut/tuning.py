"""The method's constants, each with its reason. docs/method.md puts them in context.

Deviances and gains are on the chi-square scale. A solver's tolerances and the sizes of blocks stand
beside their code, since they change a result only as rounding does.
"""

from typing import NamedTuple

# For any step

TEST_LEVEL = 0.05  # of a single test
CLEAR_GAIN = 4.0  # chi-square's 95% point
FAR_BEHIND = 20.0  # a loss that the luck of the inner folds does not explain
IDLE_GAIN = 1.0  # what one useless term gains on average
SAMPLED_ROWS = 500  # they give a mean to within a twentieth of a deviation
GROWTH = 1.2  # from one length of a list, or of a random walk, to the next that is tried

# Splits and the budget

# Under so many rows, a fifth of them changes the model too much, so there are more folds.
FOLDS, SMALL_TABLE, SMALL_TABLE_FOLDS = 5, 300, 10
# The folds form at most so many blocks, in a ring. A fold's inner folds validate on the blocks up
# to so many steps from its own, and two blocks share the training set that lacks both. So five
# folds need 10 inner sets and more folds 20, each nearly as large as the set that it tunes.
BLOCKS, NEIGHBOURS = 10, 2
NEIGHBOUR_ROWS = 2500  # with so many, the blocks one step away have rows enough
TUNING_ROWS = 30_000  # these fix a coefficient to within 0.006 deviations
VALIDATION_ROWS = 10_000  # they settle every choice, so a set tunes on no further folds than two
# The solvers get about this many cells, within these numbers of columns. It bounds their time.
POOL_CELLS, POOL_COLUMNS = 2_400_000, (10, 1500)
# Forward validation tests the later half of the rows, so that each fold learns from at least half.
FORWARD_SHARE = 0.5
HOLDOUT_TRIES = 200  # random choices of whole groups; among ten groups, that nearly tries all
# A batch with a larger share of the rows is not left out: the rest would be no like of the model.
LARGEST_COHORT = 2 / 3
MIN_ROWS, MIN_GROUPS = 8, 4  # fewer leave an inner fold nothing to learn from

# Inferring what ties rows together

INFERENCE_LEVEL = 0.001  # of each test; a few of them must stay under one table in a hundred
# Rows are compared on about so many cells. 1,000 columns fix a correlation to within 0.03.
SKETCH_CELLS, SKETCH_COLUMNS = 2_000_000, (12, 1000)
TELLING_CELLS = 8  # rows with fewer cells off the column's median are alike by chance
MOST_DESCRIPTORS = 50  # columns that are tried as subjects or dates; it bounds the time
FEW_LEVELS, MANY_LEVELS = 5, 20  # a real category often has so few, and seldom so many
SUBJECT_LIKENESS = 0.1  # rows that correlate less give little of each other away
# n rows make n² / 2 pairs, so a row that is rarer than n to this power has no equal by chance.
COPY_SURPRISE = 3
# Replicates are followed by a gap, of so many times the range of the next so many distances. In
# many dimensions, one row in a hundred has such a gap by chance, and it is a tiny one.
GAP_SPREADS, BACKGROUND_NEIGHBOURS = 3, 10
# Their distance is at most this share of the next: in a small set, and in a larger one, which
# could be a cell type unless its rows are nearly the same.
REPLICATE_DISTANCE, SMALL_REPLICATE_SET = (0.8, 0.25), 10
NEAR_COPY_DISTANCE = 0.05  # the same share, in a table whose rows are alike in all degrees
REPLICATE_SETS, LARGEST_REPLICATE_SET = 15, 50  # fewer or larger sets are classes
REPLICATE_SHARE = 0.05  # of the rows; chance gaps in few dimensions stay under it
REPLICATE_PROBES = 200  # enough to meet that share
LEAF_ROWS, PROJECTION_TREES = 2048, 12  # up to one leaf, all pairs are compared
DRIFT_ROWS, DRIFT_LAGS = 30, 5  # fewer rows cannot be validated forward, nor show more lags
# Without dates, the outcome and the columns that wander must reach the first autocorrelation, or
# the second if the outcome is sorted. Below it, a false correlation's variance grows by under 1/4.
CLEAR_AUTOCORRELATION = 1 / 3, 0.7
RUN_ROWS = 10  # a sort or a batch makes runs of at least so many rows, and noise of two or three
# A sort's keys and a few batches move the columns along so many directions; and it takes so many
# columns to show that they wander apart.
COMMON_DIRECTIONS, WANDERING_COLUMNS = 4, 3
# A trend has one of these numbers of terms. With fewer rows a knot, it would absorb any feature.
TREND_TERMS, ROWS_PER_KNOT = (1, 2, 4, 8, 16, 32), 10

# Preprocessing and terms

# New values count up to this many training ranges outside that range, so that one wild cell
# cannot decide a prediction.
EXTRAPOLATION = 0.5
# In products of more factors than this, a few rows would hold all the variance, so each factor z
# becomes tanh(SQUASH z). Chosen on madelon.
PLAIN_PRODUCT_DEGREE, SQUASH = 3, 1.5
# A normal prior of deviation 5 on standardised coefficients keeps a fit finite under separation.
PRIOR_PRECISION = 1 / 5**2

SAME_GAPS = 0.8  # columns whose gaps correlate so closely would stand in for each other
MOST_LEVELS = 10_000  # a column of more words is set aside
# Up to so many levels get an indicator each. More become one shrunk effect, which each row gets
# from the other parts of the training rows.
INDICATED_LEVELS, CROSS_FITTING_PARTS = 10, 10
# A covariate of more levels is absorbed, since a fit takes time in the cube of its indicators.
ABSORBED_LEVELS = 50
# A log scale is for columns above this skewness (a log-normal's with a spread of 25%) or this
# excess kurtosis, both taken without this share of the cells at each end.
SKEWED, LONG_TAILED, TRIMMED_SHARE = 0.75, 2.0, 0.02
# In widths of the 5% to 95% range beyond that range: where a cell is wild, and where such a column
# is cut off. For normal values, that is 5.8 and 3.6 deviations.
WILD_FENCE, WILD_LIMIT = 1.25, 0.6
# A code lies so many 10% to 90% ranges beyond the rest: a customary one such as -999, and another.
CODE_DISTANCE = 3.0, 20.0
CODE_NEIGHBOURS = 0.02  # of its size: -998 may stand beside -999
CODE_SHARE = 0.25  # of the far cells of about its size; in a long tail no one value has so many
MOST_CODES, USUAL_DEVIATIONS = 6, 3  # a bound on time; the range of a column that looks normal
# Depth is tried where this share of the columns are counts, so many of them skewed, and the totals'
# 90% and 10% points differ by this ratio. Less would not show beside Poisson noise.
DEPTH_SHARE, DEPTH_COLUMNS, DEPTH_RATIO = 0.9, 20, 1.5
# An outcome is wild beyond a gap of so many times the others' range: of 300 draws from Student's t
# with 3 degrees of freedom, that happens in one table of 25. More than this share are a cluster.
WILD_OUTCOME_GAP, WILD_OUTCOME_SHARE, WILD_OUTCOME_ROWS = 2.0, 0.01, 20
REAL_VALUE_LEVEL = 0.01  # the chance that a code or a slip passes for a value that columns predict

# variance and screen

# A variant is too rare with fewer copies of its minor allele: a half of the rows then expects under
# the five that a chi-square test needs. A common variant stays, however few the rows.
RARE_COPIES, RARE_FREQUENCY = 10, 0.05
MOST_MISSING_CALLS = 0.2  # twice PLINK's default; an assay that fails so often also miscalls
CLEAR_JUMP = 3.0  # a ratio of neighbouring deviations that is worth pointing out
JUMP_SAMPLE = 100  # columns from each side tell whether it may only reflect units
LEAK_SUSPECTS = 50  # a column that gives the outcome away is among so many best
# For notes alone. A column is far ahead where the others leave so many times its error; and one
# of the labels does about as well as the features with this share of their lead over chance.
FAR_AHEAD, ABOUT_AS_WELL = 4, 0.8

# swap

ENTRY_LEVEL = 0.03  # the chance that any useless column passes the entry threshold
# The level is divided by this where chi-square tails are too light (products), and where no fold
# can check the result (a foreign list).
STRICTER = 10
# A feature's threshold grows with its sandwich variance, beyond this many of that estimate's
# standard errors (about 2 / sqrt(rows)), so that equal spread costs no power.
SANDWICH_SLACK = 2
LOOK_AHEAD = 4  # features that mask each other fall short one by one, so so many are tried at once
PAIR_ANCHORS = 64  # so many of the best columns are each tried with every other, as a pair
RESCREENS, RESCREENED = 4, 100  # rounds and columns: bounds on time; most searches settle in two
LEADING_TERMS = 20  # so many are tried as curves, and a rescreen adjusts for them; it bounds time
RUNNERS_UP = 10  # more would be columns, or curves, that were picked to fit the noise
PROMISING_RATE = 0.5  # promising columns are the longest list of which this share may be useless
WIDEST_POOL = 10_000  # columns, for random exchanges as in the recipe, and for all pairs
ROWS_PER_TERM = 4  # the fewest, in a fit without shrinkage
# Per row. The starting model's leave-one-out error picks one: spectra need little, and noise much.
WALK_RIDGES = (1e-5, 1e-3, 1e-2, 1e-1)

# swap --interactions. All are bounds on time; a polynomial in 7 columns has 791 terms.

MAX_DEGREE, PRODUCT_ROUNDS, POLYNOMIAL_COLUMNS = 5, 8, 7
PAIR_WORK = 6e10  # multiplications that trying all pairs may take per training set
NEW_PRODUCTS, INNER_PRODUCTS = 60, 300  # shortlists: with a new column, and of the model's own

# lasso

# Each penalty falls by this factor a step. Ridge's goes on down to this share, which spectra need,
# and the LASSO's to its square root.
LASSO_STEP, RIDGE_STEP, PATH_DEPTH = 0.55, 0.3, 1e-10
PATH_TOLERANCE = 0.005  # of the loss, times the root of the rows: far under its sampling noise
MOST_TERMS = 500  # a Newton step grows with the cube of this
HESSIAN_ROWS = 10  # per coefficient, for classes; a step then removes about 9/10 of the excess
MOST_RELAXED_TERMS, MOST_UNPENALISED = 60, 300  # terms; coefficients
MANY_CLASSES = 10  # more are refitted by conjugate gradients, so their models need not be smaller
PATIENCE = 3  # steps without progress, after which a path ends
LEVELLED_GAIN = 0.002  # of a path's gain so far; less is no progress
TEMPERATURE = 8.0  # in model averaging, a deviance that is worse by this gets 1/e of the weight
DECISIVE_LEAD = 60.0  # with this lead of the search over the LASSO, other learners never won
SMALL_STAKE = 0.05  # of the LASSO's gain; with less at stake, they are not tried either
CANCELLING = 20.0  # they always are where squared coefficients are so many times the variance
SCALE_SHARE = 0.1  # of the shortlist; for fewer columns, the search's own choice of scales serves
# Pruning's ridge, where the share u of the variance is noise: times u² while it picks columns, and
# times u for their coefficients. Chosen on the tuning tables.
SELECTION_RIDGE, PROJECTION_RIDGE = 3.0, 0.25
SATURATED_LASSO = 0.6  # columns per row; on classes that separate it never stops adding them
SHARED_PRICE = 2.0  # times the usual price of a column, for one list of several outcomes
FAVOUR = 2.0  # the penalty of a block that the inner folds favour is divided by this
FEW_FEATURES = 8  # so many are always free: no user gains from fewer

# Trees

TREES, INNER_TREE_SHARE = 200, 1 / 8  # an inner fold only weighs them, and grows a share
SPLIT_SHARE = 0.25  # near the customary 1/3 of regression forests
# These bound the time and the size of model.json.
TREE_ROWS, MOST_LEAVES, SPLIT_CELLS = 4000, 250, 32_000
MOST_LOSSES_WITH_TREES = 30  # `loss_without` runs every fold's trees again for each feature
# What stacking tries: the trees' slope, and their share of the model.
TREE_SLOPES, TREE_SHARES = (0.3, 0.5, 0.8, 1.0, 1.3, 1.7, 2.3), (1 / 3, 0.5, 2 / 3, 0.9)


class Preference(NamedTuple):
    """What --prefer sets. Chosen on the tuning tables."""

    price: float  # the out-of-fold deviance that each column must earn
    free_share: float  # of the LASSO's size, up to which columns are free
    negligible: float  # the missed variance, relative to the noise, that ends a list early
    leaf_size: int  # smaller leaves predict a little better, and make a larger model
    trees: int  # times the usual number: the same trade


PREFERENCES = {
    "small": Preference(0.5, 0.45, 0.03, leaf_size=3, trees=1),
    "accuracy": Preference(0.07, 3.25, 0.0015, leaf_size=2, trees=2),
}

# Q-values

# Correlations. A stand-in vouches for every feature from the first, and from the second for only
# the strongest, so that one effect does not confirm a row of its echoes.
CLOSE_STAND_IN = 0.8, 0.6
# Zellner's g per row: a true effect is expected to explain about this share of what the noise does.
EFFECT_PRIOR = 0.1
# The prior odds of one more feature among p columns are this over p, times the model's size.
# Above 1, since the shortlist lacks some true columns. Chosen on planted tables.
PRIOR_ODDS = 1.25
# The loss is made quadratic this share of the way to the searched model. At its start, strong
# effects hide weaker ones; at its end, classes that separate leave no curvature.
LINEARISED_AT = 0.5
SAMPLER_STEPS = 2000  # a bound on time
CONFIRMED = 0.1  # the q-value up to which a feature is shown as confirmed, without --fdr

# The test for signal. Its two levels add up to under 5%.

FOLD_LEVEL, PERMUTATION_LEVEL = 0.005, 0.04
FIRST_PERMUTATIONS, PERMUTATIONS = 29, 199
HOPELESS_DRAWS = 6  # that look as good; of 29, a true 0.04 has more one time in a thousand
FEW_GROUPS, TRADING_UNITS = 10, 5  # five units can trade places in 120 ways
AUTOREGRESSION_LAGS = 3  # enough for a random walk under noise; stretches of time keep the rest

# merge

MERGE_LEVEL = 0.01  # of the likelihood-ratio test that keeps a group apart
MOST_MERGED_FEATURES = 2000  # clustering takes memory in the square of this

# The score

JACKKNIFE_BLOCKS = 25  # enough degrees of freedom; each costs one evaluation of the metric
LARGEST_LOG_ERROR = 2.0  # near a perfect score, the logarithm of the error has no normal tail
JACKKNIFE_ROWS = 20_000  # more would only cost time

# Drift

DRIFT_LEVEL = 1e-7  # per column, so that years of nightly jobs meet no false alarm
DRIFT_SAMPLE, USUAL_ROWS = 5000, 20_000  # of the new rows and of the training rows; bounds on time
OUTER_SHARE = 0.02  # at each end; unlike the extremes, what lies inside is safe from a wild cell
FEWEST_SIZES = 20  # fewer values that are not 0 say little about a tail
# Ratios of the new median size to the usual one. Pounds for kilograms is about the least change of
# unit, and it is severe where at most this share of the training values would be as far out.
LEAST_RATIO, UNHEARD_OF = 2.0, 1e-3
# In a column with long tails, only cents for euros and the like stand out from another cohort.
# Where most columns move the same way, less does.
GROSS_RATIO, SHARED_RATIO = 20.0, 10.0
# Shares of the new cells: a rise that is worth a note; of the other sign, where standardising makes
# it a half; and empty, in a column that has gone.
MILD_SHARE, OTHER_SIGN_SHARE, GONE_SHARE = 0.25, 0.35, 0.95
FEW_VALUES = 60  # a weekday, an hour or a week of the year, which a whole file may well share
FINGERPRINT_ROWS, MOST_MARKS = 2000, 100  # bounds on time; 100 genotypes tell any two people apart
