//! A job whose processes reach ZooKeeper at once, with the test as the platform.

use std::collections::VecDeque;

use flapsim::sim::{BarrierKind, ExitCause, Slot, Span, SupervisorId, Time};
use flapsim::twister2::protocol::{
    Action, Answer, Command, Context, Controller, Exit, JobEvent, Limits, ListenerCall, ListenerId,
    Master, Reply, Request, Runner, Store, WaitResult, WorkerInfo, Workload,
};
use flapsim::zookeeper::SessionId;

pub const LIMITS: Limits = Limits {
    max_restarts: Some(5),
    max_reexecutes: Some(5),
    barrier_timeout: Span::from_secs(100),
    init_barrier_timeout: Span::from_secs(600),
};

/// A process, by its place in the order of starting.
pub type Pid = usize;

pub enum Role {
    Master(Master),
    /// Does only what the test says.
    Manual(Controller),
    Managed(Runner),
}

pub struct Process {
    pub role: Role,
    pub exit: Option<Exit>,
    /// While set, its calls and their answers wait.
    pub is_stalled: bool,
    pub calls: Vec<ListenerCall>,
    pub results: Vec<(BarrierKind, WaitResult)>,
    pub answers: Vec<Answer>,
    pub actions: Vec<Action>,
    inbox: VecDeque<Reply>,
}

impl Process {
    pub fn controller(&mut self) -> Option<(&mut Controller, &mut Vec<Action>)> {
        match &mut self.role {
            Role::Manual(controller) => Some((controller, &mut self.actions)),
            Role::Managed(runner) => Some((runner.controller_mut(), &mut self.actions)),
            Role::Master(_) => None,
        }
    }

    fn next_timer(&self) -> Time {
        match &self.role {
            _ if self.exit.is_some() || self.is_stalled => Time::NEVER,
            Role::Master(master) => master.next_timer(),
            Role::Manual(controller) => controller.next_timer(),
            Role::Managed(runner) => runner.next_timer(),
        }
    }
}

pub struct Lab {
    pub now: Time,
    pub store: Store,
    pub processes: Vec<Process>,
    pub size: u32,
    pub limits: Limits,
    /// What managed workers run; `None` makes them manual.
    pub workload: Option<Workload>,
    /// Every write's first reply is lost, so that it is sent again.
    pub loses_replies: bool,
    pub checkpoint: Span,
    pub refusals: u32,
    masters: Vec<Pid>,
}

impl Lab {
    pub fn manual(size: u32) -> Self {
        Self {
            now: Time::ZERO,
            store: Store::new("job"),
            processes: Vec::new(),
            size,
            limits: LIMITS,
            workload: None,
            loses_replies: false,
            checkpoint: Span::ZERO,
            refusals: 0,
            masters: Vec::new(),
        }
    }

    pub fn managed(size: u32) -> Self {
        Self {
            workload: Some(Workload { step: Span::FOREVER, total: Span::FOREVER }),
            ..Self::manual(size)
        }
    }

    pub fn master(&self) -> Pid {
        *self.masters.last().expect("a job master has started")
    }

    pub fn start_master(&mut self) -> Pid {
        let mut actions = Vec::new();
        let master = Master::start(self.masters.len() as u32, self.size, &mut actions);
        self.masters.push(self.processes.len());
        self.spawn(Role::Master(master), actions)
    }

    /// It does nothing until the lab next settles.
    pub fn spawn_worker(&mut self, id: u32, count: u32) -> Pid {
        let mut actions = Vec::new();
        let info = WorkerInfo {
            id,
            count,
            slot: Slot { supervisor: SupervisorId(count), port: id as u8 },
        };
        let controller = Controller::initialize(self.now, info, self.limits, &mut actions);
        let role = match self.workload {
            Some(workload) => Role::Managed(Runner::new(controller, workload)),
            None => Role::Manual(controller),
        };
        self.spawn(role, actions)
    }

    pub fn start_worker(&mut self, id: u32, count: u32) -> Pid {
        let worker = self.spawn_worker(id, count);
        self.add_listeners(worker);
        worker
    }

    pub fn add_listeners(&mut self, worker: Pid) -> [bool; 3] {
        self.tell(worker, |controller, out| {
            let (listeners, id) = (controller.listeners(), ListenerId(7));
            let added = [
                listeners.add_failure_listener(id, out),
                listeners.add_all_joined_listener(id, out),
                listeners.add_scaler_listener(id, out),
            ];
            listeners.add_master_listener(id);
            added
        })
    }

    /// Calls a worker's controller, and lets the job settle.
    pub fn tell<T>(
        &mut self,
        worker: Pid,
        act: impl FnOnce(&mut Controller, &mut Vec<Action>) -> T,
    ) -> T {
        let (controller, out) = self.processes[worker].controller().expect("a worker");
        let result = act(controller, out);
        self.settle();
        result
    }

    pub fn runner(&mut self, worker: Pid) -> (&mut Runner, &mut Vec<Action>) {
        let Process { role: Role::Managed(runner), actions, .. } = &mut self.processes[worker]
        else {
            panic!("a managed worker")
        };
        (runner, actions)
    }

    pub fn finish_work(&mut self, worker: Pid) {
        let (runner, out) = self.runner(worker);
        runner.finish_work(out);
        self.settle();
    }

    pub fn command(&mut self, command: Command) {
        let master = self.master();
        if let Process { role: Role::Master(master), actions, exit: None, .. } =
            &mut self.processes[master]
        {
            master.command(self.now, command, actions);
        } else {
            self.refusals += 1;
        }
        self.settle();
    }

    /// The process dies, and its session stays open.
    pub fn crash(&mut self, process: Pid) {
        self.processes[process].exit.get_or_insert(Exit { cause: ExitCause::Crashed, wrote: None });
    }

    pub fn expire(&mut self, process: Pid) {
        self.store.end_session(SessionId(process as u32));
        self.settle();
    }

    pub fn crash_and_expire(&mut self, process: Pid) {
        self.crash(process);
        self.expire(process);
    }

    pub fn stall(&mut self, process: Pid, is_stalled: bool) {
        self.processes[process].is_stalled = is_stalled;
        self.settle();
    }

    /// Stops at each deadline; the job master's go first.
    pub fn advance(&mut self, span: Span) {
        let end = self.now + span;
        let order = |(pid, it): (Pid, &Process)| {
            (it.next_timer(), !matches!(it.role, Role::Master(_)), pid)
        };
        while let Some((at, _, pid)) =
            self.processes.iter().enumerate().map(order).min().filter(|next| next.0 <= end)
        {
            self.now = self.now.max(at);
            let (context, Process { role, actions, .. }) =
                (self.context(), &mut self.processes[pid]);
            match role {
                Role::Master(master) => master.on_timer(context.now, actions),
                Role::Manual(controller) => controller.on_timer(context.now, actions),
                Role::Managed(runner) => runner.on_timer(context, actions),
            }
            self.settle();
        }
        self.now = end;
    }

    pub fn events(&self) -> Vec<JobEvent> {
        self.store.log().iter().map(|entry| entry.event.clone()).collect()
    }

    pub fn settle(&mut self) {
        while (0..self.processes.len()).fold(false, |moved, pid| self.step(pid) | moved) {}
    }

    fn context(&self) -> Context {
        Context { now: self.now, checkpoint: self.checkpoint }
    }

    fn spawn(&mut self, role: Role, actions: Vec<Action>) -> Pid {
        let (calls, results, answers, inbox) = Default::default();
        self.processes.push(Process {
            role,
            exit: None,
            is_stalled: false,
            calls,
            results,
            answers,
            actions,
            inbox,
        });
        if self.masters.last() == Some(&(self.processes.len() - 1)) {
            self.settle();
        }
        self.processes.len() - 1
    }

    /// Lets a process act and hear one thing. Returns whether it had anything to do.
    fn step(&mut self, pid: Pid) -> bool {
        for (session, watch) in self.store.take_notifications() {
            self.processes[session.0 as usize].inbox.push_back(Reply::Notified(watch));
        }
        if self.processes[pid].exit.is_some() || self.processes[pid].is_stalled {
            return false;
        }
        let actions = std::mem::take(&mut self.processes[pid].actions);
        let has_acted = !actions.is_empty();
        actions.into_iter().for_each(|action| self.perform(pid, action));
        let (context, Process { role, actions, inbox, exit, .. }) =
            (self.context(), &mut self.processes[pid]);
        let Some(reply) = inbox.pop_front().filter(|_| exit.is_none()) else { return has_acted };
        match role {
            Role::Master(master) => master.on_reply(context.now, reply, actions),
            Role::Manual(controller) => controller.on_reply(context.now, reply, actions),
            Role::Managed(runner) => runner.on_reply(context, reply, actions),
        }
        true
    }

    fn perform(&mut self, pid: Pid, action: Action) {
        let (session, process) = (SessionId(pid as u32), &mut self.processes[pid]);
        match action {
            Action::Call(request) => {
                if self.loses_replies {
                    self.store.apply(self.now, session, Request::clone(&request));
                }
                process.inbox.push_back(self.store.apply(self.now, session, request));
            }
            Action::Exit(exit) => {
                process.exit = Some(exit);
                self.store.end_session(session);
            }
            Action::Listener(_, call) => process.calls.push(call),
            Action::WaitEnded(barrier, result) => process.results.push((barrier, result)),
            Action::Answered(answer) => process.answers.push(*answer),
            Action::CommandRefused => self.refusals += 1,
            Action::StoreCheckpoint(version) => self.checkpoint = version,
            Action::ReportCheckpoint(version) => {
                let worker = process.controller().expect("a worker").0.worker_info();
                self.report_checkpoint(worker, version);
            }
            _ => {}
        }
    }

    pub fn report_checkpoint(&mut self, worker: WorkerInfo, version: Span) {
        let master = self.master();
        if let Process { role: Role::Master(master), actions, .. } = &mut self.processes[master] {
            master.on_checkpoint(worker, version, actions);
        }
    }
}
