"""Every tunable constant of the proposer. docs/proposals.md gives the rule that they steer."""

# Rivals
MAX_RIVALS = 20
GRID_POINTS = 80  # at which a rival is refitted to the leader
IMITATION_MISFIT = 1.0  # a rival that comes this close to the leader is not worth a run
SEPARATION = 3.0  # standard deviations between two predictions
EXPLOSION = 1e3  # times the data and the other models: such a prediction separates nothing
GOAL_FLOOR = 0.1  # the share of its weight left to a rival that agrees with the leader at the goal

# Requests
REACH_WEIGHT = 0.5  # the share of the separable rivals' weight that the reach must separate
MIN_REACH = 0.2
TELLING_SHARE = 0.5  # of the new runs; the others fill gaps
TELLING_SHARE_AT_THE_END = 0.8  # once close forms are all that stands in the way
TELLING_SHARE_IN_A_POOL = 0.8
CROWDING = 0.1  # runs this near each other share the credit for narrowing the leader's interval
LEADER_WEIGHT_DISCRIMINATING = 0.05  # of narrowing the leader's interval, where all rivals weigh 1
LEADER_WEIGHT_CONFIRMING = 0.5
GOAL_WEIGHT = 2.0  # of narrowing the leader's interval at the goal
RUNS_A_CONTROL = 10
RUNS_A_CONTROL_IN_DOUBT = 3
MAX_CONTROLS = 8  # in one request, unless a shift is suspected
CONTROL_REQUESTS = 2  # in a row, after which a shift is taken as real and nothing more is asked
MIN_FEASIBLE_SHARE = 0.05  # with less left outside the infeasible regions, the measured span is used too
REGION_PADDING = 0.02  # of a range, for a setting that was dialled in roughly

# Verdicts
PASS_P = 0.01
SHARP_VARIANCE = 2.0  # a prediction is sharp if its variance is at most this many times the noise's
SHARP_SHARE = 0.75  # of a request's rows, for its pass to confirm
TYPO_P = 1e-5  # for one row, given the others
TYPO_MIN_ROWS = 4
GROSS_MISS = 8.0  # standard deviations: where every model failed, the worst such row is named

# Replicates, shifts and lack of fit
SAME_SETTING = 0.005  # of the ranges
LONE_ROWS = 5  # an outlier is lone if no other lies within this many rows of it
SHIFT_P = 1e-4  # the controls alone; small, because many times and shapes are tried after every batch
SHIFT_TREND_P = 1e-5  # all rows in time order ...
SHIFT_BACKED_P = 3e-3  # ... backed by the controls
SHIFT_DOUBT_P = 1e-3  # either test: no convergence, and more controls
MIN_SHIFT = 0.5  # noise standard deviations
INADEQUATE_P = 1e-3
MISFIT_DOUBT_P = 0.01
MIN_EXCESS_VARIANCE = 1.5  # with many rows, less is significant but not material
MIN_NEIGHBOUR_CORRELATION = 0.15
MIN_REPLICATES = 4  # degrees of freedom of pure error, before convergence

# Stopping
CONFIRMATIONS = 2
CONFIRMATION_ROWS = 8  # smaller requests add up to one confirmation
CLOSE_NATS = 3.0
CLOSE_NATS_OF_A_PEER = 5.0  # a hypothesis with no more parameters: at 3, one in twenty would be the law
SAME_FORM_MISFIT = 0.01  # below it, a form with more parameters is taken to contain the leader
RESPELLING_MISFIT = 1e-4  # below it, any form is
BETTER_FIT_NATS = 4.0  # a close form that contains the leader and fits this much better keeps it in doubt
PATIENCE = 6  # confirmations in a row without convergence, before undecidable
PATIENCE_IF_HOPELESS = 3  # the same, where parting any close form would take more than ...
HOPELESS_BATCHES = 20
PATIENCE_IF_HOPEFUL = 8  # where that many would part each of them
COVERAGE_POINTS = 20  # the data may leave gaps as wide as this many random runs would ...
COVERAGE_SLACK = 1.25  # ... times this
POLE = 10.0  # spans of the target: a leader that strays this far within the ranges has a pole

# Similar systems
MAX_SYSTEMS = 23  # that one request chooses among, and whose residuals are examined
GRID_SYSTEMS = 3  # in which a rival is refitted to the leader
SYSTEMS_FOR_A_LAW = 6  # more than the properties that can be chosen
PROPERTY_GAP = 0.15  # of a property's range: a wider gap to the nearest system asks for a new one
PROPERTY_REACH = 0.3  # how far from the known systems `nearest` makes a new one

# Work
CANDIDATES = 1024  # of each kind
MAX_DRAWS = 2**17  # in search of settings that meet the constraints
MAX_POOL = 6000  # rows of a pool that are considered, or ...
POOL_CHOICE = 4  # ... this many for each one to pick
MAX_ANCHORS = 5000  # measurements that distance is counted from
MAX_RESIDUALS = 2000
GREEDY_LOOKS = 20_000  # candidates looked at, over all the picks of one request
POOL_LOOKS = 5000  # the same for a pool, where the most telling rows of all tend to be oddities
