//! The tests that every store has to pass, written once.

pub mod counting;
pub mod faults;
pub mod keys;
pub mod probing;
pub mod rates;

/// Makes a module `$store` that runs all these tests on `$server`, a `test_servers::Server`.
macro_rules! test_store {
    ($store:ident, $server:ty) => {
        mod $store {
            test_store!(@each $server, counting:
                one_process_alone_behaves_as_in_memory
                failures_add_up_across_processes
                a_success_elsewhere_ends_the_streak
                a_trip_reaches_processes_that_make_no_call
                a_program_that_fails_once_and_ends_is_rejected_the_sixth_time
                a_program_that_calls_exit_sends_its_failure_first
                short_programs_trip_by_rate_as_well
                a_busy_fleet_that_fails_every_twentieth_call_never_opens
                forces_and_resets_reach_every_process
                names_and_namespaces_are_apart
                different_settings_share_counts_and_are_logged_once
            );
            test_store!(@each $server, rates:
                the_rate_is_the_fleets
                failures_just_before_exit_count_towards_the_rate
                min_calls_counts_the_fleets_calls
                failures_leave_the_fleets_window
                one_sick_instance_among_ten_does_not_open_the_fleet
            );
            test_store!(@each $server, probing:
                eight_processes_send_one_probe
                an_adaptive_fleet_opens_together_and_comes_back_under_a_limit
                a_break_that_was_asked_for_and_a_timed_force_outlive_their_process
                three_probes_are_shared_among_eight_processes
                a_failed_probe_reopens_the_fleet_for_longer
                an_ignored_probe_frees_its_slot_for_another_process
                another_probes_when_the_lease_of_a_killed_process_ends
                processes_that_start_during_a_break_do_not_move_its_deadline
                a_late_result_from_another_process_decides_nothing
                wall_clocks_an_hour_apart_play_no_part
            );
            test_store!(@each $server, keys:
                each_key_is_shared_by_itself
                a_force_on_the_parent_reaches_keys_in_every_process
                a_reset_on_the_parent_reaches_keys_that_it_never_saw
                a_new_key_that_is_open_elsewhere_rejects_its_first_call
            );
            test_store!(@each $server, faults:
                absent_at_start
                killed_and_restarted_empty
                frozen_and_thawed
                frozen_before_the_first_call
                a_freeze_counts_nothing_twice
                a_breaker_recovers_alone_while_the_store_is_frozen
                wiped_during_a_break
                wiped_while_forced
                wiped_while_closed
                a_wrong_password_is_named_and_never_shown
                a_malformed_address_is_named_and_never_shown
                a_fleet_that_an_outage_split_converges
                a_break_that_ended_during_an_outage_reopens_nothing
                exit_gives_up_on_a_frozen_store
            );
        }
    };
    (@each $server:ty, $module:ident: $($test:ident)+) => {
        mod $module {
            $(
                #[test]
                fn $test() {
                    crate::every_store::$module::$test::<$server>();
                }
            )+
        }
    };
}
