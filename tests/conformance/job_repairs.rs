//! Where the protocol departs from Twister2 as shipped, so that no recording can vouch for it.

use flapsim::sim::{BarrierKind, BarrierResult, ExitCause, Span};
use flapsim::twister2::protocol::{
    Answer, Arrival, CheckpointClient, Command, JobEvent, JobState, Limits, ListenerCall,
    ListenerId, Query, Reply, Request, Status, Ticket, WaitResult, WorkerInfo, WorkerState,
    Workload,
};
use flapsim::zookeeper::SessionId;

use crate::lab::{LIMITS, Lab, Pid};

const MINUTE: Span = Span::from_secs(60);

fn start<const N: usize>(lab: &mut Lab) -> [Pid; N] {
    lab.start_master();
    std::array::from_fn(|id| lab.start_worker(id as u32, 0))
}

fn cause(lab: &Lab, process: Pid) -> Option<ExitCause> {
    lab.processes[process].exit.map(|exit| exit.cause)
}

fn state(lab: &Lab, id: u32) -> Option<(WorkerState, u32)> {
    lab.store.persistent(id).map(|persistent| (persistent.state, persistent.info.count))
}

fn status(lab: &mut Lab, worker: Pid) -> (Status, u32) {
    let (runner, _) = lab.runner(worker);
    (runner.status(), runner.executions())
}

fn info(lab: &mut Lab, worker: Pid) -> WorkerInfo {
    lab.tell(worker, |controller, _| controller.worker_info())
}

fn last_result(lab: &Lab, worker: Pid) -> Option<WaitResult> {
    lab.processes[worker].results.last().map(|&(_, result)| result)
}

fn failures(lab: &Lab) -> usize {
    lab.events().iter().filter(|event| matches!(event, JobEvent::WorkerFailed { .. })).count()
}

fn restart_master(lab: &mut Lab) {
    lab.crash_and_expire(lab.master());
    lab.start_master();
}

#[test]
fn a_live_process_whose_session_expired_is_failed_and_can_write_no_more() {
    let mut lab = Lab::manual(2);
    let [zombie, peer] = start(&mut lab);
    lab.expire(zombie);
    assert_eq!(state(&lab, 0), Some((WorkerState::Failed, 0)));
    assert_eq!(lab.processes[peer].calls.last(), Some(&ListenerCall::Failed(0)));
    lab.tell(zombie, |controller, out| controller.wait_on_barrier(out));
    assert_eq!(cause(&lab, zombie), Some(ExitCause::Replaced));
    assert_eq!(lab.store.arrival(BarrierKind::Default, 0), None);
}

#[test]
fn of_two_live_processes_with_one_id_the_older_exits_and_nobody_is_failed() {
    let mut lab = Lab::managed(2);
    let [old, peer] = start(&mut lab);
    let new = lab.start_worker(0, 1);
    assert_eq!(cause(&lab, old), Some(ExitCause::Replaced));
    assert_eq!((state(&lab, 0), failures(&lab)), (Some((WorkerState::Restarted, 1)), 0));
    assert_eq!(
        [status(&mut lab, new), status(&mut lab, peer)],
        [(Status::Executing, 1), (Status::Executing, 2)]
    );
}

#[test]
fn a_replaced_process_cannot_join_arrive_depart_or_leave() {
    let mut lab = Lab::manual(2);
    let [old, _] = start(&mut lab);
    let (old_info, new) = (info(&mut lab, old), lab.start_worker(0, 2));
    lab.tell(new, |controller, out| controller.wait_on_barrier(out));
    let (before, ticket) = (lab.store.znodes_of(0), Ticket { id: 0, count: 0, wait: 1 });
    for request in [
        Request::Join(WorkerInfo { count: 1, ..old_info }),
        Request::Arrive(BarrierKind::Init, Arrival { ticket, timeout: MINUTE, is_final: false }),
        Request::Depart(BarrierKind::Default, ticket),
        Request::Leave(old_info, WorkerState::FullyFailed),
    ] {
        assert!(
            matches!(lab.store.apply(lab.now, SessionId(50), request.clone()), Reply::Refused),
            "{request:?}"
        );
        assert_eq!(lab.store.znodes_of(0), before);
    }
}

#[test]
fn a_failure_seen_in_an_old_view_does_not_overwrite_the_successor() {
    let mut lab = Lab::manual(1);
    let [old] = start(&mut lab);
    lab.crash(old);
    lab.start_worker(0, 1);
    let event = JobEvent::WorkerFailed { id: 0, count: 0 };
    let request = Request::Publish { master: 0, index: lab.events().len() as u32, event };
    assert!(matches!(lab.store.apply(lab.now, SessionId(0), request), Reply::Stale));
    assert_eq!(state(&lab, 0), Some((WorkerState::Restarted, 1)));
}

#[test]
fn a_replaced_job_master_publishes_nothing_and_exits() {
    let mut lab = Lab::manual(2);
    let [worker, _] = start(&mut lab);
    let old = lab.master();
    lab.start_master();
    lab.crash_and_expire(worker);
    assert_eq!((cause(&lab, old), failures(&lab)), (Some(ExitCause::Replaced), 1));
    assert_eq!(lab.store.log().last().unwrap().master, 1);
}

#[test]
fn lost_replies_change_nothing_in_a_whole_life() {
    let history = |loses_replies| {
        let mut lab = Lab::managed(2);
        lab.loses_replies = loses_replies;
        let [first, second] = start(&mut lab);
        lab.crash_and_expire(first);
        restart_master(&mut lab);
        let third = lab.start_worker(0, 1);
        for worker in [second, third] {
            lab.finish_work(worker);
        }
        assert_eq!(lab.store.job(), Some((JobState::Completed, 2)));
        lab.events()
    };
    assert_eq!(history(true), history(false));
}

#[test]
fn a_restart_with_no_record_joins() {
    let mut lab = Lab::managed(2);
    let [first] = start(&mut lab);
    let late = lab.start_worker(1, 3);
    assert_eq!(state(&lab, 1), Some((WorkerState::Restarted, 3)));
    assert_eq!([first, late].map(|worker| status(&mut lab, worker)), [(Status::Executing, 1); 2]);
}

#[test]
fn each_late_arrival_is_told_while_the_job_is_faulty() {
    let mut lab = Lab::manual(3);
    let workers: [Pid; 3] = start(&mut lab);
    for worker in workers {
        lab.tell(worker, |controller, out| controller.wait_on_init_barrier(out));
    }
    lab.crash_and_expire(workers[2]);
    for worker in [workers[0], workers[1], workers[0]] {
        lab.processes[worker].results.clear();
        lab.tell(worker, |controller, out| controller.wait_on_barrier(out));
        assert_eq!(last_result(&lab, worker), Some(WaitResult::Answered(BarrierResult::JobFaulty)));
    }
}

#[test]
fn a_dead_process_s_arrival_does_not_count_at_the_init_barrier() {
    let mut lab = Lab::managed(2);
    let [first] = start(&mut lab);
    lab.crash_and_expire(first);
    let second = lab.start_worker(1, 0);
    assert_eq!(status(&mut lab, second), (Status::Starting, 0));
    lab.start_worker(0, 1);
    assert_eq!(status(&mut lab, second), (Status::Executing, 1));
}

#[test]
fn a_restarted_job_master_gives_open_arrivals_a_fresh_clock() {
    let mut lab = Lab::manual(2);
    let [waiter, _] = start(&mut lab);
    lab.tell(waiter, |controller, out| controller.wait_on_barrier(out));
    lab.advance(Span::from_secs(90));
    restart_master(&mut lab);
    lab.advance(Span::from_secs(99));
    assert_eq!(last_result(&lab, waiter), None);
    lab.advance(Span::from_secs(1));
    assert_eq!(last_result(&lab, waiter), Some(WaitResult::Answered(BarrierResult::TimedOut)));
}

#[test]
fn a_restarted_job_master_remembers_who_completed_and_finds_who_died() {
    let mut lab = Lab::manual(3);
    let [done, announced, unseen] = start(&mut lab);
    let complete = |lab: &mut Lab, worker| {
        lab.tell(worker, |it, out| {
            it.update_worker_status(WorkerState::Completed, ExitCause::Completed, out)
        })
    };
    complete(&mut lab, done);
    lab.crash_and_expire(announced);
    lab.crash_and_expire(lab.master());
    lab.crash_and_expire(unseen);
    lab.start_master();
    assert_eq!(failures(&lab), 2);
    for id in [1, 2] {
        let successor = lab.start_worker(id, 1);
        complete(&mut lab, successor);
    }
    assert_eq!(lab.store.job(), Some((JobState::Completed, 3)));
}

#[test]
fn a_worker_hears_once_that_the_job_master_failed_and_then_that_it_restarted() {
    for is_replaced_alive in [false, true] {
        let mut lab = Lab::manual(1);
        let [worker] = start(&mut lab);
        if is_replaced_alive {
            lab.crash(lab.master())
        } else {
            lab.crash_and_expire(lab.master())
        }
        lab.start_master();
        assert_eq!(
            lab.processes[worker].calls[1..],
            [ListenerCall::MasterFailed, ListenerCall::MasterRestarted(1)]
        );
    }
}

#[test]
fn scaling_is_a_fault_and_a_removed_worker_exits_unannounced() {
    let mut lab = Lab::managed(2);
    let [kept, removed] = start(&mut lab);
    lab.command(Command::Scale(-1));
    assert_eq!(
        (status(&mut lab, kept), cause(&lab, removed)),
        ((Status::Executing, 2), Some(ExitCause::Replaced))
    );
    lab.command(Command::Scale(1));
    assert_eq!(status(&mut lab, kept), (Status::Faulty, 2));
    lab.start_worker(1, 1);
    assert_eq!((status(&mut lab, kept), failures(&lab)), ((Status::Executing, 3), 0));
    lab.command(Command::Scale(-2));
    assert_eq!((lab.refusals, lab.store.job()), (1, Some((JobState::Started, 2))));
}

#[test]
fn the_successor_of_a_worker_that_died_after_the_final_success_completes_alone() {
    let mut lab = Lab::managed(2);
    let [unlucky, other] = start(&mut lab);
    lab.finish_work(unlucky);
    lab.crash(unlucky);
    lab.finish_work(other);
    lab.expire(unlucky);
    lab.command(Command::Scale(1));
    assert_eq!((lab.refusals, lab.store.job()), (1, Some((JobState::Started, 2))));
    let successor = lab.start_worker(0, 1);
    assert_eq!(
        (cause(&lab, successor), status(&mut lab, successor).1),
        (Some(ExitCause::Completed), 0)
    );
    assert_eq!(lab.store.job(), Some((JobState::Completed, 2)));
}

#[test]
fn an_answer_to_an_earlier_wait_does_not_end_a_later_one() {
    let mut lab = Lab::manual(2);
    let [slow, other] = start(&mut lab);
    lab.tell(slow, |controller, out| controller.wait_on_barrier(out));
    lab.stall(slow, true);
    lab.tell(other, |controller, out| controller.wait_on_barrier(out));
    lab.tell(other, |controller, out| controller.wait_on_barrier(out));
    assert_eq!(
        lab.processes[other].results.len(),
        1,
        "the slow worker's answered arrival counts no more"
    );
    lab.stall(slow, false);
    lab.tell(slow, |controller, out| controller.wait_on_barrier(out));
    assert_eq!([slow, other].map(|worker| lab.processes[worker].results.len()), [2, 2]);
}

#[test]
fn unlimited_limits_are_never_reached() {
    let mut lab = Lab::managed(2);
    lab.limits = Limits { max_restarts: None, max_reexecutes: None, ..LIMITS };
    let [mut unlucky, steady] = start(&mut lab);
    for count in 1..=20 {
        lab.tell(unlucky, |controller, out| controller.fail(ExitCause::Error, out));
        unlucky = lab.start_worker(0, count);
    }
    assert_eq!(
        (status(&mut lab, steady), state(&lab, 0)),
        ((Status::Executing, 21), Some((WorkerState::Restarted, 20)))
    );
}

#[test]
fn a_killed_job_keeps_its_records_and_loses_its_arrivals() {
    let mut lab = Lab::managed(2);
    let [_] = start(&mut lab);
    lab.command(Command::Kill);
    assert_eq!(
        (lab.store.job(), lab.store.znodes_of(0).arrivals),
        (Some((JobState::Killed, 2)), [None; 2])
    );
    let late = lab.start_worker(1, 0);
    assert_eq!((state(&lab, 0), state(&lab, 1)), (Some((WorkerState::Started, 0)), None));
    assert_eq!(
        [late, lab.master()].map(|it| cause(&lab, it)),
        [Some(ExitCause::Replaced), Some(ExitCause::Completed)]
    );
}

#[test]
fn an_execution_starts_from_the_checkpoint_that_every_worker_has() {
    let mut lab = Lab::managed(2);
    lab.workload = Some(Workload { step: MINUTE, total: MINUTE * 10 });
    let workers: [Pid; 2] = start(&mut lab);
    let client = CheckpointClient { every: Span::from_secs(150) };
    for worker in workers {
        lab.tell(worker, |controller, _| controller.set_checkpoint_client(client));
    }
    assert_eq!(lab.tell(workers[0], |controller, _| controller.checkpoint_client()), Some(client));
    lab.advance(Span::from_secs(270));
    assert_eq!(lab.checkpoint, MINUTE * 3, "the first barrier after 150 s of work");

    let [first, second] = workers.map(|worker| info(&mut lab, worker));
    let report_both = |lab: &mut Lab, second| {
        for worker in [first, second] {
            lab.report_checkpoint(worker, MINUTE * 9);
        }
        lab.settle();
        lab.checkpoint
    };
    assert_eq!(
        report_both(&mut lab, WorkerInfo { count: 4, ..second }),
        MINUTE * 3,
        "a process that was not listed"
    );
    lab.crash_and_expire(workers[1]);
    assert_eq!(report_both(&mut lab, second), MINUTE * 3, "while faulty");

    lab.start_worker(1, 1);
    lab.advance(MINUTE * 7 - Span::MICROSECOND);
    assert!(!lab.store.has_ended());
    lab.advance(Span::MICROSECOND);
    assert_eq!(lab.store.job(), Some((JobState::Completed, 2)));
}

#[test]
fn a_restarted_worker_knows_its_peers_latest_addresses() {
    let mut lab = Lab::manual(2);
    let workers: [Pid; 2] = start(&mut lab);
    for worker in workers {
        lab.crash_and_expire(worker);
    }
    let successors = [lab.start_worker(0, 1), lab.start_worker(1, 2)];
    let expected = successors.map(|worker| info(&mut lab, worker));
    assert_eq!(lab.tell(successors[1], |controller, _| controller.clone_workers()), expected);
    assert_eq!(
        lab.tell(successors[1], |it, _| (
            it.is_restarted(),
            it.restart_count(),
            it.number_of_workers()
        )),
        (true, 2, 2)
    );
}

#[test]
fn get_all_workers_waits_for_the_last_one_or_for_the_join_timeout() {
    let mut lab = Lab::manual(2);
    let [first] = start(&mut lab);
    let ask = |lab: &mut Lab| {
        let now = lab.now;
        lab.tell(first, |controller, out| controller.get_all_workers(now, out));
    };
    ask(&mut lab);
    lab.advance(Span::from_secs(99));
    assert_eq!(lab.processes[first].answers, []);
    lab.advance(Span::from_secs(1));
    ask(&mut lab);
    let second = lab.start_worker(1, 0);
    let all = [first, second].map(|worker| info(&mut lab, worker)).to_vec();
    assert_eq!(lab.processes[first].answers, [Answer::TimedOut, Answer::Workers(all)]);
}

#[test]
fn queries_about_one_worker_read_its_record_until_all_have_joined() {
    let mut lab = Lab::manual(3);
    let [asker, other] = start(&mut lab);
    let other_info = info(&mut lab, other);
    lab.tell(other, |controller, out| {
        controller.update_worker_status(WorkerState::Completed, ExitCause::Completed, out)
    });
    for query in
        [Query::WorkerInfo(1), Query::WorkerInfo(2), Query::WorkerStatus(1), Query::WorkerStatus(2)]
    {
        lab.tell(asker, |controller, out| controller.query(query, out));
    }
    let completed = Answer::Status(Some(WorkerState::Completed));
    assert_eq!(
        lab.processes[asker].answers,
        [Answer::Info(Some(other_info)), Answer::Info(None), completed, Answer::Status(None)]
    );

    lab.start_worker(2, 0);
    lab.stall(lab.master(), true);
    lab.crash_and_expire(other + 1);
    lab.start_worker(2, 1);
    lab.tell(asker, |controller, out| controller.query(Query::WorkerInfo(2), out));
    assert!(
        matches!(
            lab.processes[asker].answers.pop(),
            Some(Answer::Info(Some(WorkerInfo { count: 0, .. })))
        ),
        "from the log"
    );
}

#[test]
fn the_first_failure_listener_stays() {
    let mut lab = Lab::manual(1);
    let [worker] = start(&mut lab);
    assert!(!lab.tell(worker, |controller, out| {
        controller.listeners().add_failure_listener(ListenerId(8), out)
    }));
    assert_eq!(
        lab.tell(worker, |controller, _| controller.listeners().failure_listener()),
        Some(ListenerId(7))
    );
}

#[test]
fn closing_writes_nothing_and_ends_the_session() {
    let mut lab = Lab::manual(1);
    let [worker] = start(&mut lab);
    lab.stall(lab.master(), true);
    lab.tell(worker, |controller, out| controller.close(ExitCause::Killed, out));
    assert_eq!((state(&lab, 0), lab.store.ephemeral(0)), (Some((WorkerState::Started, 0)), None));
}

#[test]
fn a_worker_polls_for_a_missing_job_for_a_hundred_seconds() {
    let mut lab = Lab::manual(2);
    let early = lab.start_worker(0, 0);
    lab.advance(MINUTE);
    let later = lab.start_worker(1, 0);
    lab.advance(Span::from_secs(41));
    lab.start_master();
    lab.advance(Span::from_millis(300));
    assert_eq!(
        [early, later].map(|worker| cause(&lab, worker)),
        [Some(ExitCause::JobMissing), None]
    );
    assert_eq!([state(&lab, 0), state(&lab, 1)], [None, Some((WorkerState::Started, 0))]);
}
