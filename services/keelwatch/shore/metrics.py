"""Shore's Prometheus metrics. The gauges come from the store, so every replica shows the same."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

CALLS = Histogram("keelwatch_shore_call_seconds", "Time spent on a gRPC call.", ["method", "status"], buckets=_SECONDS)
RECORDS = Counter("keelwatch_shore_records", "Records copied from sites.")
CONFLICTS = Counter("keelwatch_shore_conflicts", "Deliveries refused for contradicting a log.", ["kind"])
for _kind in ("fork", "rollback", "bad_signature", "revoked_key", "altered_records", "shore_rewound"):
    CONFLICTS.labels(_kind)  # from zero, or a rule on its increase would miss the first
UNSTAMPED = Counter("keelwatch_shore_unstamped", "Sendings of checkpoints for which no time stamp could be had.")
READY = Gauge("keelwatch_shore_ready", "1 if /readyz would say that this replica is ready.")
SITES = Gauge("keelwatch_shore_sites", "Sites in each state.", ["state"])
BACKLOG = Gauge("keelwatch_shore_backlog_records", "Records that are witnessed and not yet copied.")
UNANSWERED = Gauge("keelwatch_shore_new_incidents", "Incidents that nobody has acknowledged.", ["severity"])
CERTIFICATE = Gauge("keelwatch_shore_certificate_seconds", "Until the first of the sites' certificates expires.")
UNPUBLISHED = Gauge("keelwatch_shore_unpublished_seconds", "How long checkpoints have waited for the outside holder.")
