//! Which workers of a Storm topology truly run, whatever Nimbus believes.

#[derive(Debug)]
pub(crate) struct Topology {
    /// For each worker id, whether it runs in its assigned slot and is not cut off.
    runs: Vec<bool>,
    running: u32,
}

impl Topology {
    pub fn new(workers: u32) -> Self {
        Self { runs: vec![false; workers as usize], running: 0 }
    }

    pub fn size(&self) -> u32 {
        self.runs.len() as u32
    }

    pub fn resize(&mut self, workers: u32) {
        (workers..self.size()).for_each(|id| self.set_running(id, false));
        self.runs.resize(workers as usize, false);
    }

    /// Ids that the topology no longer has are ignored.
    pub fn set_running(&mut self, id: u32, runs: bool) {
        if let Some(ran) = self.runs.get_mut(id as usize) {
            self.running = self.running + u32::from(runs) - u32::from(*ran);
            *ran = runs;
        }
    }

    pub fn is_whole(&self) -> bool {
        self.running == self.size()
    }
}
