//! Wakes each actor when it is due, and carries its outputs to the actors that they concern.

use std::collections::BTreeSet;

use super::recorder::Recorder;
use super::timers::{Due, TimerQueue};
use super::znodes::{self, Znode};
use super::{Breach, Outcome};
use crate::context::RunContext;
use crate::faults::{Attribution, DataLinks, FaultChanges, Faults};
use crate::metrics::JobHealth;
use crate::scenario::Protocol;
use crate::sim::{Event, JobId, Span, SupervisorId, Time, WorkerRef};
use crate::storm::Env;
use crate::storm::nimbus::{self, Nimbus};
use crate::storm::supervisor::{self, ProcessInput, Supervisor, Timer};
use crate::throughput::Throughput;
use crate::twister2::protocol::{Command, JobState};
use crate::twister2::runtime::{self, Runtime};

/// Far more wakes than an actor needs in one instant, unless the run is going in circles.
const WAKES_PER_ACTOR: usize = 1_000;

#[derive(Default)]
struct Job<'a> {
    /// A Twister2 job has one from its submission on.
    runtime: Option<Box<Runtime<'a>>>,
    /// Whether the job has been submitted, and has not ended.
    is_active: bool,
    /// Every supervisor that has run one of its workers. They hear of the faults on the job.
    supervisors: BTreeSet<SupervisorId>,
}

pub(super) struct World<'a> {
    run: RunContext<'a>,
    now: Time,
    timers: TimerQueue,
    faults: Faults<'a>,
    nimbus: Nimbus<'a>,
    supervisors: Vec<Supervisor>,
    jobs: Vec<Job<'a>>,
    throughput: Throughput<'a>,
    health: JobHealth,
    attribution: Attribution<'a>,
    recorder: Recorder<'a>,
    /// Reused between calls to avoid allocating.
    supervisor_outputs: Vec<supervisor::Output>,
}

impl<'a> World<'a> {
    pub fn new(run: RunContext<'a>, nimbus: Nimbus<'a>, recorder: Recorder<'a>) -> Self {
        let (setup, now) = (run.setup, run.first_round - Span::MICROSECOND);
        let faults = Faults::new(setup, run.seed);
        let mut timers = TimerQueue::new(setup.cluster.supervisor_count(), setup.jobs.len());
        timers.set(Due::Faults, faults.next_at());
        for (id, job) in (0..).map(JobId).zip(&setup.jobs) {
            timers.set(Due::Submit(id), job.submit_at.unwrap_or(now));
            timers.set(Due::StartupDeadline(id), run.expected_healthy_at(job));
            timers.set(Due::Kill(id), job.kill_at.unwrap_or(Time::NEVER));
            (0..).zip(&job.scale).for_each(|(step, it)| timers.set(Due::Scale(id, step), it.at));
        }
        let start = |id| {
            let supervisor = Supervisor::new(Env { now, run: &run, faults: &faults }, id);
            timers.set(Due::Supervisor(Timer::Session, id), supervisor.wake_at(Timer::Session));
            supervisor
        };
        Self {
            supervisors: (0..setup.cluster.supervisor_count() as u32)
                .map(SupervisorId)
                .map(start)
                .collect(),
            jobs: setup.jobs.iter().map(|_| Job::default()).collect(),
            throughput: Throughput::new(setup),
            health: JobHealth::new(&setup.jobs, |job| run.expected_healthy_at(job)),
            attribution: Attribution::new(setup),
            supervisor_outputs: Vec::new(),
            run,
            now,
            timers,
            faults,
            nimbus,
            recorder,
        }
    }

    pub fn run(&mut self) -> Result<(), Breach> {
        loop {
            self.run_instant().map_err(|what| Breach { at: self.now, what })?;
            if self.timers.next_at() >= self.run.end {
                return Ok(());
            }
            self.now = self.timers.next_at();
        }
    }

    pub fn finish(mut self) -> Outcome {
        self.now = self.run.end;
        for job in self.job_ids() {
            if self.jobs[job.index()].is_active {
                self.settle_lost_work(job);
            }
        }
        self.recorder.finish(self.run.seed)
    }

    pub fn znodes(&self) -> Vec<Znode> {
        let stores = self.jobs.iter().filter_map(|job| Some(job.runtime.as_ref()?.store()));
        znodes::list(&self.run.setup.cluster, &self.supervisors, stores)
    }

    fn run_instant(&mut self) -> Result<(), String> {
        let now = self.now;
        let mut wakes_left = WAKES_PER_ACTOR * (self.supervisors.len() + self.jobs.len() + 1);
        while let Some((at, due)) = self.timers.pop_due(now) {
            if at < now || wakes_left == 0 {
                return Err(format!(
                    "the run makes no progress in simulated time ({due:?} at {at})"
                ));
            }
            wakes_left -= 1;
            match due {
                Due::Round => self.hold_round()?,
                Due::Faults => self.apply_faults(),
                Due::DataLinks => self.apply_data_links(),
                Due::Submit(job) => self.submit(job),
                Due::Scale(job, step) => self.scale(job, step),
                Due::Kill(job) => self.kill(job),
                Due::StartupDeadline(job) => self.health.expect(job),
                Due::Supervisor(timer, id) => self.wake_supervisor(timer, id),
                Due::Runtime(job) => self.wake_runtime(job)?,
                Due::Throughput(job) => self.update_throughput(job),
            }
        }
        self.health.end_instant(now, |event| self.recorder.record(now, event));
        self.timers.set(Due::Round, self.nimbus.wake_at(now));
        Ok(())
    }

    fn job_ids(&self) -> impl Iterator<Item = JobId> + use<> {
        (0..self.jobs.len() as u32).map(JobId)
    }

    fn observe(&mut self, event: Event) {
        self.attribution.observe(self.now, &event, &self.faults);
        self.recorder.record(self.now, event);
    }

    fn apply_faults(&mut self) {
        let (now, mut events, mut outputs) = (self.now, Vec::new(), Vec::new());
        let changes = self.faults.advance(now, &mut events);
        self.timers.set(Due::Faults, self.faults.next_at());
        events.into_iter().for_each(|event| self.observe(event));
        self.apply_data_links();
        let env = Env { now, run: &self.run, faults: &self.faults };
        self.nimbus.on_faults(env, &changes, &mut outputs);
        self.route_from_nimbus(outputs);

        let cluster = &self.run.setup.cluster;
        let (jobs, mut supervisors): (Vec<_>, Vec<_>) = if changes.has_master() {
            (
                self.job_ids().collect(),
                (0..self.supervisors.len() as u32).map(SupervisorId).collect(),
            )
        } else {
            let on_nodes = changes.nodes().flat_map(|node| cluster.supervisors_on(node));
            let of_jobs = changes.jobs().flat_map(|job| &self.jobs[job.index()].supervisors);
            (changes.jobs().collect(), on_nodes.chain(of_jobs.copied()).collect())
        };
        supervisors.sort_unstable();
        supervisors.dedup();
        for job in jobs {
            self.with_runtime(job, |runtime, faults| runtime.on_faults(now, faults, &changes));
        }
        for id in supervisors {
            self.with_supervisor(id, |it, env, out| it.on_faults(env, &changes, out));
        }
    }

    fn apply_data_links(&mut self) {
        for target in self.faults.data_links.advance(self.now) {
            for job in self.throughput.on_link_changed(target, &self.faults.data_links) {
                self.timers.set(Due::Throughput(job), self.now);
            }
        }
        self.timers.set(Due::DataLinks, self.faults.data_links.next_at());
    }

    // Nimbus

    fn hold_round(&mut self) -> Result<(), String> {
        for id in self.nimbus.candidates() {
            self.with_supervisor(id, Supervisor::flush_heartbeats);
        }
        let mut outputs = Vec::new();
        self.nimbus.on_timer(self.now, &mut outputs)?;
        self.route_from_nimbus(outputs);
        Ok(())
    }

    fn route_from_nimbus(&mut self, outputs: Vec<nimbus::Output>) {
        use nimbus::Output::*;
        for output in outputs {
            match output {
                Observed(event) => self.observe(event),
                SilentSince(worker, since) => self.attribution.note_trouble(worker, since),
                // A Twister2 worker works on until its successor joins.
                Unassigned(worker) if self.run.is_storm(worker) => self.set_running(worker, false),
                Unassigned(_) => {}
                Assignments(id, new) => {
                    self.with_supervisor(id, |it, env, out| it.on_assignments(env, new, out))
                }
            }
        }
    }

    // Supervisors

    fn wake_supervisor(&mut self, timer: Timer, id: SupervisorId) {
        self.with_supervisor(id, |supervisor, env, out| supervisor.on_timer(env, timer, out));
    }

    /// Gives a supervisor an input, sets its timers, and routes its outputs.
    fn with_supervisor(
        &mut self,
        id: SupervisorId,
        input: impl FnOnce(&mut Supervisor, Env<'_>, &mut Vec<supervisor::Output>),
    ) {
        let mut outputs = std::mem::take(&mut self.supervisor_outputs);
        let supervisor = &mut self.supervisors[id.index()];
        input(
            supervisor,
            Env { now: self.now, run: &self.run, faults: &self.faults },
            &mut outputs,
        );
        for timer in [Timer::Session, Timer::Slots] {
            self.timers.set(Due::Supervisor(timer, id), supervisor.wake_at(timer));
        }
        outputs.drain(..).for_each(|output| self.route_from_supervisor(id, output));
        self.supervisor_outputs = outputs;
    }

    fn route_from_supervisor(&mut self, id: SupervisorId, output: supervisor::Output) {
        use supervisor::Output::*;
        match output {
            Observed(event) => self.observe(event),
            Present(is_present) => self.nimbus.on_presence(id, is_present),
            NewId => self.nimbus.on_new_id(id),
            DirectHeartbeat { worker, at } => self.nimbus.on_direct_heartbeat(worker, at),
            SendFailed => self.nimbus.on_send_failure(id),
            Heartbeats { workers, at } => self.nimbus.on_heartbeats(id, &workers, at),
            HeartbeatsSteady(workers) => self.nimbus.on_heartbeats_steady(self.now, id, &workers),
            HeartbeatsChanged => self.nimbus.on_heartbeats_changed(id),
            WorkerStarted { worker, slot, relaunch_healthy } => {
                self.jobs[worker.job.index()].supervisors.insert(id);
                let replaces = relaunch_healthy.or(self.attribution.replaces_healthy(worker));
                let (restart, healthy) = (replaces.is_some(), replaces == Some(true));
                self.observe(Event::WorkerStarted { worker, slot, restart, healthy });
                let node = self.run.setup.cluster.host_of(id);
                self.with_throughput(worker.job, |it, links| it.start(worker, node, links));
            }
            WorkerRuns(worker, runs) => {
                self.set_running(worker, runs && self.nimbus.is_assigned(worker))
            }
            Twister2(worker, input) => self.route_to_process(id, worker, input),
        }
    }

    // Jobs

    fn submit(&mut self, id: JobId) {
        let (now, spec) = (self.now, &self.run.setup.jobs[id.index()]);
        let job = &mut self.jobs[id.index()];
        job.is_active = true;
        job.runtime = (spec.protocol == Protocol::Twister2)
            .then(|| Box::new(Runtime::new(self.run, id, now)));
        self.with_throughput(id, |it, links| it.resize(id, spec.workers, links));
        self.nimbus.on_submit(id);
        self.observe(Event::JobSubmitted { job: id, workers: spec.workers });
        self.with_runtime(id, |it, faults| it.on_faults(now, faults, &FaultChanges::default()));
    }

    /// A Twister2 job's master decides, and the job is resized once it has done so.
    fn scale(&mut self, id: JobId, step: u32) {
        let (now, change) = (self.now, self.run.setup.jobs[id.index()].scale[step as usize].by);
        match &self.jobs[id.index()] {
            Job { is_active: false, .. } => {}
            Job { runtime: None, .. } => {
                if let Some(size @ 1..) = self.throughput.size(id).checked_add_signed(change) {
                    self.resize(id, size);
                }
            }
            _ => self.with_runtime(id, |runtime, _| runtime.command(now, Command::Scale(change))),
        }
    }

    fn resize(&mut self, job: JobId, workers: u32) {
        self.with_throughput(job, |it, links| it.resize(job, workers, links));
        self.nimbus.on_resize(job, workers);
        self.observe(Event::JobScaled { job, workers });
    }

    fn kill(&mut self, job: JobId) {
        let now = self.now;
        if self.jobs[job.index()].is_active {
            self.with_runtime(job, |runtime, _| runtime.command(now, Command::Kill));
            self.end(job, Event::JobKilled { job });
        }
    }

    fn fail(&mut self, job: JobId) {
        self.settle_lost_work(job);
        self.health.fail(job, |event| self.recorder.record(self.now, event));
        self.end(job, Event::JobFailed { job });
    }

    fn end(&mut self, job: JobId, how: Event) {
        self.jobs[job.index()].is_active = false;
        self.health.end(job);
        self.nimbus.on_job_end(job);
        self.observe(how);
    }

    // Throughput

    fn set_running(&mut self, worker: WorkerRef, runs: bool) {
        self.with_throughput(worker.job, |it, links| it.set_running(worker, runs, links));
    }

    fn with_throughput(&mut self, job: JobId, input: impl FnOnce(&mut Throughput<'a>, &DataLinks)) {
        input(&mut self.throughput, &self.faults.data_links);
        self.timers.set(Due::Throughput(job), self.now);
    }

    fn update_throughput(&mut self, job: JobId) {
        let (now, links) = (self.now, &self.faults.data_links);
        let share = match self.jobs[job.index()] {
            Job { is_active: false, .. } => return,
            Job { runtime: None, .. } => {
                self.health.set_all_run(job, self.throughput.all_run(job));
                self.throughput.storm_share(job, self.nimbus.spread(job), links)
            }
            _ => self.throughput.twister2_pace(job, links),
        };
        self.with_runtime(job, |runtime, _| runtime.set_pace(now, share));
        self.health.set_share(job, share);
    }

    // Twister2's runtimes

    /// Gives a Twister2 job an input, and sets its timer. A Storm job is left alone.
    fn with_runtime(&mut self, job: JobId, input: impl FnOnce(&mut Runtime<'a>, &Faults<'a>)) {
        if let Some(runtime) = &mut self.jobs[job.index()].runtime {
            input(runtime, &self.faults);
            self.timers.set(Due::Runtime(job), runtime.wake_at());
        }
    }

    fn route_to_process(&mut self, from: SupervisorId, worker: WorkerRef, input: ProcessInput) {
        let (now, node) = (self.now, self.run.setup.cluster.host_of(from));
        self.with_runtime(worker.job, |runtime, faults| {
            let state = || faults.for_process(node, Some(worker.job));
            match input {
                ProcessInput::Start(slot) => runtime.start_worker(now, worker, slot, &state()),
                ProcessInput::Terminate => runtime.terminate_worker(now, worker),
                ProcessInput::Crash => runtime.crash_worker(now, worker),
                ProcessInput::FaultsChanged => runtime.on_worker_faults(now, worker, &state()),
            }
        });
    }

    fn wake_runtime(&mut self, job: JobId) -> Result<(), String> {
        let Some(runtime) = &mut self.jobs[job.index()].runtime else { return Ok(()) };
        let mut outputs = Vec::new();
        runtime.on_timer(self.now, &mut outputs)?;
        self.timers.set(Due::Runtime(job), runtime.wake_at());
        self.health.set_all_run(job, runtime.all_run());
        outputs.into_iter().for_each(|output| self.route_from_runtime(job, output));
        Ok(())
    }

    fn route_from_runtime(&mut self, job: JobId, output: runtime::Output) {
        use runtime::Output::*;
        match output {
            Observed(event) => self.observe(event),
            Exited { worker, slot, cause } => {
                self.with_supervisor(slot.supervisor, |it, env, _| {
                    it.on_twister2_exit(env, worker)
                });
                self.set_running(worker, false);
                self.observe(Event::WorkerExited { worker, slot, cause });
            }
            _ if !self.jobs[job.index()].is_active => {}
            Joined(worker) => self.nimbus.on_joined(worker),
            MarkedFailed(worker) => {
                let mut outputs = Vec::new();
                self.nimbus.on_marked_failed(self.now, worker, &mut outputs);
                self.route_from_nimbus(outputs);
            }
            Finished(id) => self.nimbus.on_finished(job, id),
            Resized(size) => self.resize(job, size),
            Ended(JobState::Failed) => self.fail(job),
            Ended(_) => self.end(job, Event::JobCompleted { job }),
        }
    }

    fn settle_lost_work(&mut self, job: JobId) {
        if let Some(runtime) = &mut self.jobs[job.index()].runtime
            && let Some(event) = runtime.take_lost_work()
        {
            self.observe(event);
        }
    }
}
