"""The conformance suite: what every connector must do.

Each vector is a function of a Trial. `pz_shell.api.conformance` supplies the trial.
"""

from collections.abc import Callable, Mapping

from pz_connectors.conformance import matrix, samples, vectors
from pz_connectors.conformance.trial import NotApplicable, Trial

__all__ = ["VECTORS", "NotApplicable", "Trial"]

VECTORS: Mapping[str, Callable[[Trial], None]] = {
    vector.__name__: vector
    for vector in (
        vectors.probe_passes,
        vectors.many_batches_arrive,
        vectors.append_adds_rows,
        vectors.replace_leaves_exactly_the_new_rows,
        vectors.replace_leaves_other_entities_alone,
        vectors.nothing_shows_before_commit_or_after_abort,
        vectors.a_failure_in_the_last_row_changes_nothing,
        vectors.a_cancelled_stream_is_not_a_finished_one,
        vectors.columns_bind_by_name,
        vectors.a_missing_column_or_entity_is_an_error,
        vectors.a_contract_never_changes_a_value,
        vectors.names_stay_text,
        vectors.pushdown_keeps_the_rows_asked_for,
        vectors.bounds_lose_no_row,
        vectors.settle_never_contradicts_what_happened,
        vectors.merge_updates_inserts_and_keeps,
        vectors.an_older_row_never_overwrites,
        samples.a_read_can_be_repeated,
        samples.pruning_keeps_every_row,
        samples.the_columns_alone_agree_with_a_read,
        matrix.values_survive,
        matrix.another_client_reads_the_same,
    )
}
