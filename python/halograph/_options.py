"""The commands' options, for editors and type checkers. tests/python/write_options.py writes this file."""

# fmt: off
from collections.abc import Collection
from datetime import date, timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

Word = str | float | date | timedelta
Words = Word | Collection[Word]
File = str | PathLike[str]
#: A path, a frame, an array or the like.
Source = Any


class _PrepareEvaluateForecastImpute(TypedDict, total=False):
    decimal: Literal["comma", "point"] | None
    """Where the file leaves it open."""
    date_order: Literal["day-first", "month-first"] | None
    """For dates such as 01/02/2024."""
    header: Literal["no", "yes"] | bool | None
    """Whether the first row names the columns."""
    time_format: Words | None
    """steps, unix, spreadsheet, or a strftime pattern such as '%d/%m/%y %H'."""
    ignore_marks: Words | None
    """Text beside numbers, such as p,e for '6.1 p', or %."""
    hour_ending: bool | None
    """A time is the end of its hour."""
    hour_starting: bool | None
    """A time is the start of its hour, whatever the main file's or the model's are."""
    skip_lines: int | Collection[int] | None
    """Lines to leave out, such as 3,-1; negative ones count from the end."""
    time_zone: Words | None
    """Where the clocks were, such as Europe/Berlin."""
    encoding: Words | None
    """Of text that is not UTF-8, such as windows-1252 or utf-16."""
    absent: Literal["missing", "zero"] | None
    """What it means that a node has no row at some time."""
    read_as: dict[str, dict[str, Any]] | None
    """Another file's own flags, as in: {'covariates': {'time_zone': 'UTC'}}."""
    start: Words | None
    """The time of the first row, where the rows have none."""


class _TrainBacktest(TypedDict, total=False):
    model: Literal["a3tgcn", "agcrn", "dcrnn", "default", "dygrencoder", "evolvegcn-h", "evolvegcn-o", "gc-lstm",
        "gconv-gru", "gconv-lstm", "graph-wavenet", "lrgcn", "mpnn-lstm", "staeformer", "stgcn", "stid", "tgcn"] | None
    window: int | None
    """Steps that it reads; 12 by default, or 32 to impute."""
    horizon: int | None
    """Steps that it predicts; 12 by default."""
    carry_state: bool | None
    """Run through the series in order, truncating gradients at the window."""
    members: int | None
    """Networks to train and combine."""
    quantiles: float | Collection[float] | None
    """Also forecast these, such as 0.1,0.5,0.9."""
    targets: Words | None
    """The features to forecast; by default all that move."""
    known: Words | None
    """Features and covariates whose future values are given."""
    season: int | Collection[int] | None
    """The steps after which the data repeats, such as 24,168; 0 for none."""
    split: Words | None
    """The shares for training and validation, 0.7,0.1 by default, or the times where they end."""
    loss: Literal["mae", "mse", "poisson"] | None
    """mae, the default, forecasts medians. The others forecast means, which add up to totals."""
    from_: Source | None
    """Start from this model, with its settings."""
    refit: bool | None
    """Then go on to train on all of the data."""
    bounds: Words | None
    """What forecasts lie within, such as 0,100 or -inf,inf."""
    epochs: int | None
    """The most epochs; by default, as suits the data."""
    learning_rate: float | None
    """Where its cosine schedule starts."""
    seed: int | None
    """For the weights and the order of windows."""
    adaptive: int | None
    """Channels that it learns for each step and node; 80 for staeformer."""
    dropout: float | None
    """The share of values that training drops; 0.1 for staeformer; 0.15 for stid; 0.3 for graph-wavenet."""
    feed_forward: int | None
    """Channels within a transformer's feed-forward layer; 256 for staeformer."""
    heads: int | None
    """Heads of attention; 4 for staeformer."""
    hidden: int | None
    """Channels of a node's state, which the default model chooses by the data; 64 for most models; 24 for staeformer;
    32 for graph-wavenet, stid."""
    hops: int | None
    """How far a step reaches along the edges; 2 for most models."""
    layers: int | None
    """Layers, one on another; 1 for most models; 2 for stgcn; 3 for staeformer, stid; 4 for graph-wavenet."""


class _TrainEvaluateBacktestForecastImpute(TypedDict, total=False):
    devices: Words | None
    """auto (as many GPUs as pay, else the CPU), or one entry a rank: cuda:0,cuda:1 or cpu,cpu."""
    shards: int | None
    """Ranks that split the graph; by default those of the fastest grid."""
    by: Literal["edges", "nodes"] | None
    """Partition by nodes, or by edges for a graph with hubs. A job's default is as stored, else nodes."""
    batch_size: int | None
    """Windows in a batch, over all ranks."""
    precision: Literal["bf16", "fp32", "tf32"] | None
    """On a GPU, which defaults to tf32. The CPU computes in fp32."""
    memory_limit: Words | None
    """The most a rank may hold, such as 1.5GiB."""
    threads: int | None
    """Host threads for each rank; by default a share of OMP_NUM_THREADS or the cores."""
    stall_deadline: int | None
    """Seconds that a rank waits for the others; 600 by default."""


class _EvaluateBacktest(TypedDict, total=False):
    report: File | None
    """Also write an HTML page with charts."""
    predictions: File | bool | None
    """Also write each forecast that is scored, as CSV."""


class _EvaluateForecast(TypedDict, total=False):
    covariates: Source | None
    """Beside a table: one with a row of the model's covariates for each time."""


class _EvaluateForecastImpute(TypedDict, total=False):
    step: Words | None
    """Floors a table's times to the model's grid, such as 5min."""


class _ForecastImpute(TypedDict, total=False):
    output: File | None
    """The CSV table to write."""


class PrepareOptions(
    _PrepareEvaluateForecastImpute, total=False
):
    output: File | None
    """The dataset file to write."""
    time_column: Words | None
    """One or several, such as date,hour; none if the rows have no times."""
    node_column: Words | None
    """Marks a long table: a row a node and time. One or several."""
    times_across: bool | None
    """A row for each node, a column for each time."""
    node_ids: Source | None
    """A list of names for an array's or a headerless table's columns."""
    value_columns: Words | None
    """The columns to read, such as A,B."""
    ignore_columns: Words | None
    """The columns to leave out."""
    ignore_nodes: Words | None
    """The nodes to leave out."""
    keep_totals: bool | None
    """Keep a node or a row that adds up others."""
    sequence_column: Words | None
    """Marks independent sequences."""
    missing_value: Words | None
    """Numbers or words that mean no reading, such as 0,-1."""
    step: Words | None
    """Floors times to a grid, such as 5min, 1h, 1d or 1mo."""
    combine: Literal["last", "max", "mean", "min", "sum"] | None
    """For several readings in one step, or at one time."""
    edges: Source | None
    """source, target and optionally weight, time, sequence, type."""
    adjacency: Source | None
    """A matrix with a row for each source: text, .npy, SciPy's .npz or Matrix Market."""
    distances: Source | None
    """A list or a matrix of distances."""
    coordinates: Source | None
    """id, latitude, longitude or id, x, y. Beside another graph, for the report's map."""
    correlation: int | None
    """With no graph: links each node to that many others that move like it."""
    correlation_share: float | None
    """Of the steps, those that it reads: 0.7, or less for an earlier split."""
    events: Source | None
    """source, target, time and optionally weight."""
    trips: Source | None
    """Like events, for a series of departures and arrivals."""
    end_time_column: Words | None
    """When trips arrive; none for when they leave."""
    time_range: Words | None
    """FROM,UNTIL: the events or trips to keep."""
    pgt: Source | None
    """A JSON dataset of PyTorch Geometric Temporal."""
    neighbours: int | None
    """Of each node, by its coordinates; 8 by default."""
    radius: float | None
    """Links nodes within that many kilometres, or units of x and y."""
    axes: Literal["lat-lon", "lon-lat", "x-y"] | None
    """What the coordinates are."""
    place_columns: Words | None
    """ID,LAT,LON of coordinates."""
    sigma: float | None
    """A distance d weighs exp(-(d/sigma)^2)."""
    cutoff: float | None
    """Drops distances that weigh less; 0.1 by default, but none of a sparse list."""
    source_column: Words | None
    """Where edges, distances or events start; found by its name if not given."""
    target_column: Words | None
    """Where they end."""
    weight_column: Words | None
    """The edges' column of weights or distances."""
    affinities: bool | None
    """The values are weights, though they look like distances."""
    unweighted: bool | None
    """Give every edge weight 1."""
    drop_unknown_nodes: bool | None
    """Drop the graph's nodes that the signals lack."""
    drop_blank_ends: bool | None
    """Drop rows without a source or a target."""
    undirected: bool | None
    """Add the reverse of each edge that has none."""
    bipartite: bool | None
    """Sources and targets are two kinds of nodes, such as users and items."""
    trim_to_graph: bool | None
    """Leave out the nodes, and the first and last steps, that have no edge."""
    node_features: Source | None
    """A table with a row for each node."""
    node_feature_columns: Words | None
    """Of that table, or else of the signals."""
    covariates: Source | None
    """A table with a row for each time, for all nodes."""
    covariate_columns: Words | None
    """Of that table, or else of the signals."""
    edge_features: Words | None
    """Columns of the edges, events or trips."""


class FetchOptions(
    TypedDict, total=False
):
    output: File | None
    """Also prepare it, as this dataset file."""
    cache: File | None
    """Where it is kept; ~/.cache/halograph by default."""
    mirror: Words | None
    """Another place that has COMMIT/dataset/NAME.json."""


class TrainOptions(
    _TrainBacktest, _TrainEvaluateBacktestForecastImpute, total=False
):
    output: File | None
    """The model file to write."""
    task: Literal["forecast", "impute"] | None
    """Whether to forecast, or to fill gaps."""
    resume: bool | None
    """Go on from the output's checkpoint, if it has one."""
    checkpoint_every: float | None
    """The most seconds between checkpoints; 300 by default."""


class EvaluateOptions(
    _PrepareEvaluateForecastImpute, _TrainEvaluateBacktestForecastImpute, _EvaluateBacktest, _EvaluateForecast,
    _EvaluateForecastImpute, total=False
):
    truth: Source | None
    """For an imputer: score the data's own gaps against this dataset or table."""
    seed: int | None
    """For an imputer: which readings to hide."""


class BacktestOptions(
    _TrainBacktest, _TrainEvaluateBacktestForecastImpute, _EvaluateBacktest, total=False
):
    folds: int | None
    """How often to train, along the test part."""


class ForecastOptions(
    _PrepareEvaluateForecastImpute, _TrainEvaluateBacktestForecastImpute, _EvaluateForecast, _EvaluateForecastImpute,
    _ForecastImpute, total=False
):
    steps: int | Collection[int] | None
    """How far to forecast, or a list with a number a sequence; the horizon by default."""
    origin: Words | None
    """Forecast as if the data ended just before this time or step."""


class ImputeOptions(
    _PrepareEvaluateForecastImpute, _TrainEvaluateBacktestForecastImpute, _EvaluateForecastImpute, _ForecastImpute,
    total=False
):
    pass
