"""Gathers the counts of all processes on rank 0 through evaluate's file-based exchange."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import datasets
import evaluate

from ..counting.accumulator import CountAccumulator
from ..counting.state import CountState
from ..exceptions import InputError, Notice

# Each process sends one string: its `CountState` as JSON, or this prefix and an error as JSON.
_ERROR_PAYLOAD_PREFIX = "error:"

# The number of `compute` calls so far, by cache directory, experiment, process count and rank.
_exchange_round_counts: Counter[tuple[str, str, int, int]] = Counter()


def gather_counts(
    metric: evaluate.Metric, count_local_batches: Callable[[], CountAccumulator]
) -> CountAccumulator | None:
    """Return the merged counts of all processes on rank 0, and None on the other ranks."""
    # Each round has its own files, or a fast rank would overwrite those that rank 0 has not read.
    process_key = (metric.data_dir, metric.experiment_id, metric.num_process, metric.process_id)
    _exchange_round_counts[process_key] += 1
    round_number = _exchange_round_counts[process_key]

    try:
        accumulator = count_local_batches()
    except Exception as error:
        # The other ranks wait for this round, so send them the error. A timeout must not mask it.
        with suppress(ValueError):
            _exchange_payloads(metric, round_number, _serialize_error_payload(error))
        raise

    payloads = _exchange_payloads(metric, round_number, accumulator.get_state().to_json())
    if payloads is None:
        return None
    for rank, payload in enumerate(payloads[1:], start=1):
        if payload.startswith(_ERROR_PAYLOAD_PREFIX):
            prefix = f"Process {rank} failed, so all processes discard this round's batches: "
            raise InputError(_parse_error_payload(payload).with_prefix(prefix))
        accumulator.merge_state(CountState.from_json(payload))
    return accumulator


def _serialize_error_payload(error: Exception) -> str:
    if isinstance(error, InputError):
        notice = error.notice
    else:
        notice = Notice(str(error), code="process_failed")
    notice_fields = {"message": notice.message, "code": notice.code, "hint": notice.hints}
    return _ERROR_PAYLOAD_PREFIX + json.dumps(notice_fields)


def _parse_error_payload(payload: str) -> Notice:
    notice_fields = json.loads(payload.removeprefix(_ERROR_PAYLOAD_PREFIX))
    return Notice(**notice_fields)


def _exchange_payloads(
    metric: evaluate.Metric, round_number: int, payload: str
) -> list[str] | None:
    """Send `payload` to rank 0. Return all payloads in rank order there, and None elsewhere."""
    exchange = _create_exchange_metric(metric, round_number)
    writer_lock = None
    try:
        exchange.add_batch(payload=[payload])
        writer_lock = exchange.filelock  # `compute` may clear the attribute without releasing it.
        payloads = exchange.compute()
        if payloads is not None and len(payloads) != metric.num_process:
            raise ValueError(f"Only {len(payloads)} processes wrote their counts.")
    except ValueError as error:
        raise ValueError(
            f"Process {metric.process_id} timed out waiting for the counts of the other processes"
            f" (`timeout={metric.timeout}` seconds). Check that all {metric.num_process} processes"
            " call compute equally often, with the same `cache_dir` and `experiment_id`."
            f" evaluate reported: {error}"
        ) from error
    finally:
        for lock in (writer_lock, exchange.filelock, exchange.rendez_vous_lock):
            if lock is not None:
                lock.release(force=True)
    return payloads


def _create_exchange_metric(metric: evaluate.Metric, round_number: int) -> evaluate.Metric:
    # At the top level of the Space's single file, evaluate would load this class as the metric.
    class PayloadExchange(evaluate.Metric):  # type: ignore[misc]
        """A standard metric whose result is the list of the strings that the processes added."""

        def _info(self) -> evaluate.MetricInfo:
            features = datasets.Features({"payload": datasets.Value("large_string")})
            return evaluate.MetricInfo(description="", citation="", features=features)

        def _compute(self, payload: list[str]) -> list[str]:
            return list(payload)

    return PayloadExchange(
        cache_dir=metric.data_dir,
        experiment_id=f"{metric.experiment_id}-round{round_number}",
        num_process=metric.num_process,
        process_id=metric.process_id,
        timeout=metric.timeout,
    )
