//! The worker processes on one supervisor. A Storm worker lives here; a Twister2 one in its job.

use std::collections::BTreeMap;

use super::Workers;
use super::agent::Agent;
use super::launch::{SlotState, Tenant};
use super::storm_worker::StormWorker;
use crate::faults::{Crashes, Site};
use crate::scenario::Crash;
use crate::sim::{Event, ExitCause, JobId, Slot, StreamKey, SupervisorId, Time, WorkerRef};
use crate::world::engine::World;
use crate::world::twister2::ProcessId;

#[derive(Debug)]
enum Body {
    Twister2(ProcessId),
    Storm(Box<StormWorker>),
}

#[derive(Debug)]
pub(super) struct Process {
    pub worker: WorkerRef,
    port: u8,
    body: Body,
}

impl Agent {
    pub(super) fn processes_wake_at(&self) -> Time {
        let wake_at = |process: &Process| match &process.body {
            Body::Storm(storm) if self.is_serving => storm.wake_at.min(storm.overdue_at),
            Body::Storm(storm) => storm.wake_at,
            Body::Twister2(_) => Time::NEVER,
        };
        self.processes.iter().map(wake_at).min().unwrap_or(Time::NEVER)
    }
}

impl World<'_> {
    pub(super) fn start_process(
        &mut self,
        agent: &mut Agent,
        port: u8,
        worker: WorkerRef,
        session: StreamKey,
        overdue_at: Time,
    ) {
        let (now, slot) = (self.now, agent.slot(port));
        let around = self.faults.surroundings(agent.node, Some(worker.job));
        self.jobs[worker.job.index()].add_home(agent.id);
        let body = match self
            .with_host(worker.job, |host| host.start_worker(now, worker, slot, &around))
        {
            Some(process) => Body::Twister2(process),
            None => {
                let overdue_at = agent.check_after(overdue_at.max(now));
                let storm = StormWorker::start(&self.stage, now, session, around, overdue_at);
                Body::Storm(Box::new(storm))
            }
        };
        agent.processes.push(Process { worker, port, body });
    }

    /// Stops the chosen processes. One of Twister2 stays listed until its job reports its exit.
    pub(super) fn end_processes(
        &mut self,
        agent: &mut Agent,
        cause: ExitCause,
        is_chosen: impl Fn(&Process) -> bool,
    ) {
        let now = self.now;
        for process in agent.processes.iter().filter(|process| is_chosen(process)) {
            if let Body::Twister2(id) = process.body {
                let crashes = cause == ExitCause::Crashed;
                self.with_host(process.worker.job, |host| {
                    if crashes { host.crash(now, id) } else { host.terminate(now, id) }
                });
            }
        }
        let is_ended =
            |process: &mut Process| matches!(process.body, Body::Storm(_)) && is_chosen(process);
        for Process { worker, port, body } in
            agent.processes.extract_if(.., is_ended).collect::<Vec<_>>()
        {
            let Body::Storm(storm) = body else { continue };
            self.count_storm_worker(worker.job, storm.is_counted, false);
            self.vacate(agent, worker, storm.is_up);
            if let Some(tenant) = agent.tenants.iter_mut().find(|tenant| tenant.worker == worker) {
                tenant.ended_healthy = Some(self.faults.is_healthy_since(agent.node, now));
            }
            self.note_worker_exit(worker, agent.slot(port), cause);
        }
    }

    pub(in crate::world) fn note_twister2_exit(
        &mut self,
        id: ProcessId,
        worker: WorkerRef,
        slot: Slot,
        cause: ExitCause,
    ) {
        if let Some(mut agent) = self.agents[slot.supervisor.index()].take() {
            agent.processes.retain(|it| {
                it.worker.job != worker.job || !matches!(it.body, Body::Twister2(own) if own == id)
            });
            self.vacate(&mut agent, worker, true);
            self.agents[slot.supervisor.index()] = Some(agent);
        }
        self.jobs[worker.job.index()].pending.strays.remove(&worker);
        self.note_worker_exit(worker, slot, cause);
    }

    pub(super) fn note_strays(&mut self, agent: &Agent) {
        for &Process { worker, port, ref body } in &agent.processes {
            if matches!(body, Body::Twister2(_))
                && !agent.delivery.wanted().slots.contains(&(port, worker))
            {
                self.jobs[worker.job.index()].pending.strays.insert(worker);
            }
        }
    }

    fn note_worker_exit(&mut self, worker: WorkerRef, slot: Slot, cause: ExitCause) {
        self.jobs[worker.job.index()].note_trouble(worker, self.now);
        self.observe(Event::WorkerExited { worker, slot, cause });
    }

    /// The faults on a supervisor's node, its workers' jobs or the master have changed.
    pub(in crate::world) fn surround_workers(
        &mut self,
        id: SupervisorId,
        crashes: Crashes,
        jobs: &BTreeMap<JobId, Crashes>,
    ) {
        self.with_agent(id, |world, agent| {
            world.set_link_to_nimbus(agent);
            for index in 0..agent.processes.len() {
                world.surround_process(agent, index);
            }
            let offered = world.offered_ports(agent.node);
            let crashes = crashes.union(world.faults.of(Site::Node(agent.node)).crashes);
            let is_killed = |job| {
                crashes.union(jobs.get(&job).copied().unwrap_or_default()).kills(Crash::Worker)
            };
            world.end_processes(agent, ExitCause::Crashed, |it| {
                is_killed(it.worker.job) || u32::from(it.port) >= offered
            });
            if crashes.kills(Crash::Node) {
                let is_launching =
                    |tenant: &&Tenant| matches!(tenant.state, SlotState::Launching(_));
                for worker in agent
                    .tenants
                    .iter()
                    .filter(is_launching)
                    .map(|tenant| tenant.worker)
                    .collect::<Vec<_>>()
                {
                    world.vacate(agent, worker, true);
                }
            }
        });
    }

    fn surround_process(&mut self, agent: &mut Agent, index: usize) {
        let (now, job) = (self.now, agent.processes[index].worker.job);
        let around = self.faults.surroundings(agent.node, Some(job));
        let hung_at = agent.check_after(now + self.stage.setup.timing.supervisor_worker_timeout);
        match &mut agent.processes[index].body {
            &mut Body::Twister2(id) => {
                self.with_host(job, |host| host.set_surroundings(now, id, &around));
            }
            Body::Storm(storm) => storm.surround(&self.stage, now, around, hung_at),
        }
    }

    /// Runs the Storm workers up to now, and brings their heartbeats and their jobs' counts in line.
    pub(super) fn tend_storm_workers(&mut self, agent: &mut Agent) {
        if agent.relay.is_none() {
            return;
        }
        let (now, until) = (self.now, self.disposable_until());
        let mut ended = Vec::new();
        for Process { worker, body, .. } in &mut agent.processes {
            let Body::Storm(storm) = body else { continue };
            if storm.advance(now, until) {
                ended.push((*worker, ExitCause::RetriesExhausted));
            }
            if storm.overdue_at <= now && agent.is_serving {
                ended.push((*worker, ExitCause::Killed));
            }
        }
        for (worker, cause) in ended {
            self.end_processes(agent, cause, |process| process.worker == worker);
        }
        self.recount_storm_workers(agent);
    }

    fn recount_storm_workers(&mut self, agent: &mut Agent) {
        let loses_heartbeats = self.faults.of(Site::Node(agent.node)).loses_heartbeats
            || self.faults.nimbus().loses_heartbeats;
        let mut beating = Workers::new();
        for Process { worker, body, .. } in &mut agent.processes {
            let Body::Storm(storm) = body else { continue };
            let runs = storm.is_up && !storm.around.paused;
            let counts =
                runs && !storm.around.cut_off && self.jobs[worker.job.index()].is_assigned(*worker);
            self.count_storm_worker(
                worker.job,
                std::mem::replace(&mut storm.is_counted, counts),
                counts,
            );
            if runs && !loses_heartbeats && !self.faults.of(Site::Job(worker.job)).loses_heartbeats
            {
                beating.push(*worker);
            }
        }
        if agent.relay.as_ref().is_some_and(|relay| relay.beating != beating) {
            self.advance_relay(agent);
            agent.relay.iter_mut().for_each(|relay| relay.beating = beating.clone());
            self.watch(agent);
        }
    }
}
