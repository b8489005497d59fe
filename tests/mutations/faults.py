"""Faults that the quick tests must catch. plant_faults.py plants them one at a time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    name: str
    file: str
    sound: str  # text that the file holds exactly once
    faulty: str  # what takes its place
    test: str  # a pytest id, relative to tests/
    programs: tuple[str, ...] = ()  # what the test needs built, beyond the product


def cmocka_case(name: str) -> str:
    return f"unit/test_cmocka_programs.py::test_case[{name}]"


WATCHER_TEST = ("tests/unit/test_watcher",)
BLAME_RULES = "analysis/test_blame_rules.py::"
AVOIDABLE_SYNC = "analysis/findings/test_avoidable_sync.py::"

FAULTS = [
    Fault(
        "watcher-sleeps-5-ms",
        "shim/watcher/watcher.c",
        "tell_news(outcome);",
        "tell_news(outcome); usleep(5000);",
        cmocka_case("test_watcher.a_long_kernel_is_bracketed_to_a_hundredth_of_its_length"),
        WATCHER_TEST,
    ),
    Fault(
        "watcher-oversleeps",
        "shim/watcher/watcher.c",
        "prctl(PR_SET_TIMERSLACK, 1);",
        "",
        cmocka_case("test_watcher.a_long_kernel_is_bracketed_to_a_hundredth_of_its_length"),
        WATCHER_TEST,
    ),
    Fault(
        "watcher-spins-on-one-core",
        "shim/watcher/watcher.c",
        "CPU_COUNT(&cores) == 1",
        "CPU_COUNT(&cores) == 0",
        cmocka_case("test_watcher.on_one_core_short_kernels_are_sampled_in_bursts"),
        WATCHER_TEST,
    ),
    Fault(
        "marks-forget-when-last-pending",
        "shim/watcher/polls.c",
        "stream->seen_pending_ns = asked_ns;",
        "(void)asked_ns;",
        cmocka_case("test_watcher.a_long_kernel_is_bracketed_to_a_hundredth_of_its_length"),
        WATCHER_TEST,
    ),
    Fault(
        "marks-miscount-a-stride",
        "shim/watcher/polls.c",
        "count += steps;",
        "count += 1;",
        cmocka_case("test_watcher.on_one_core_short_kernels_are_sampled_in_bursts"),
        WATCHER_TEST,
    ),
    Fault(
        "marks-are-not-flagged",
        "shim/watcher/marks.c",
        "returned->flags |= SB_RETURN_MARKED;",
        "",
        "shim/test_accuracy.py::test_each_kernel_gets_its_share[kernels_in_a_row-simulator]",
        ("tests/fixtures/scenarios/scenario",),
    ),
    Fault(
        "blame-counts-time-before-the-wait",
        "src/analysis/blame/blame.c",
        "sb_max(entry_ns, op->from_ns)",
        "op->from_ns",
        BLAME_RULES + "test_kernels_in_a_row_share_the_wait_and_a_finished_one_gets_none",
    ),
    Fault(
        "blame-ignores-events",
        "src/analysis/timeline/timeline.c",
        "event ? event->recorded : NULL",
        "NULL",
        BLAME_RULES + "test_a_wait_passes_through_the_recording_of_an_event_that_it_saw",
    ),
    Fault(
        "blame-joins-non-blocking-streams",
        "src/analysis/timeline/timeline.c",
        "== context && record->kind != SB_STREAM_NON_BLOCKING",
        "== context",
        BLAME_RULES + "test_the_legacy_stream_joins_blocking_streams_only",
    ),
    Fault(
        "replay-has-an-endless-queue",
        "src/analysis/findings/replay/replay.c",
        "else if (room) hold(step, room, false);",
        "",
        AVOIDABLE_SYNC + "test_the_host_gets_only_a_queue_ahead",
    ),
    Fault(
        "replay-overlaps-a-streams-work",
        "src/analysis/findings/replay/replay.c",
        "sb_max(ready_ns, from_ns)",
        "from_ns",
        AVOIDABLE_SYNC + "test_without_the_wait_the_gpu_never_idles",
    ),
    Fault(
        "kernel-total-trusts-polls-in-step",
        "src/analysis/kernels/run_times.c",
        "double kind_doubt_ns = widest_error_ns(kind->nearest) + fabs(sb_difference_ns(link));",
        "double kind_doubt_ns = fabs(sb_difference_ns(link));",
        "analysis/kernels/test_run_times.py",
    ),
    Fault(
        "packing-loses-a-bit-of-time",
        "src/recording/packing/columns_split.c",
        "put_bits(splitter, number, low_count);",
        "put_bits(splitter, number & ~2ULL, low_count);",
        cmocka_case("test_columns.any_records_come_back_byte_for_byte"),
        ("tests/unit/test_columns",),
    ),
    Fault(
        "packing-has-no-checksum",
        "src/recording/packing/pack.c",
        "ZSTD_c_checksumFlag, 1",
        "ZSTD_c_checksumFlag, 0",
        "cli/test_retention.py::test_a_packed_segment_that_is_cut_or_changed_is_noticed",
    ),
    Fault(
        "nccl-splits-share-an-identity",
        "shim/nccl/communicators.c",
        "mix(parent->record.identity, split_number)",
        "mix(parent->record.identity, split_number != 0)",
        "shim/test_nccl.py::test_split_communicators_differ_by_color_and_by_turn[simulator]",
        ("tests/fixtures/nccl/nccl_job",),
    ),
    Fault(
        "nccl-launches-go-to-the-first-communicator",
        "shim/nccl/launches.c",
        "among->count == 1 &&",
        "among->count >= 1 &&",
        "shim/test_nccl.py::test_two_communicators_in_one_group_and_stream[simulator]",
        ("tests/fixtures/nccl/nccl_job",),
    ),
    Fault(
        "nodes-of-all-threads-share-their-numbers",
        "shim/autograd/forward_stacks.c",
        "uint64_t index = sequence_number / BLOCK_NODES;",
        "uint64_t index = sequence_number / BLOCK_NODES; thread = 1;",
        "shim/test_forward_lines.py::test_each_backward_kernel_has_its_forward_line",
    ),
    Fault(
        "child-graphs-are-numbered-in-their-place",
        "src/analysis/input/graph_nodes.c",
        "if (node->depth > depth)",
        "for (int i = 0; depth < 0 && i <= UINT8_MAX; i++) first_at_depth[i] = node;\nif (false)",
        "analysis/test_origins.py::test_cupti_gives_each_nodes_time_to_its_line",
    ),
]
