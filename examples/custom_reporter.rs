//! A reporter of your own: page somebody when a host is banned for the second time.
//!
//!     cargo run --release --example custom_reporter

use std::collections::BTreeMap;
use std::error::Error;

use flapsim::scheduler::{BanChange, Report};
use flapsim::{Reporter, Scenario, Simulation};

#[derive(Default)]
struct Pager {
    bans: BTreeMap<String, u32>,
}

impl Reporter for Pager {
    fn report(&mut self, report: &Report<'_>) {
        if let BanChange::Banned { .. } = report.change {
            let bans = self.bans.entry(report.host.to_owned()).or_default();
            *bans += 1;
            if *bans == 2 {
                println!("{:.0} s: page: {} is banned again", report.at.seconds(), report.host);
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let scenario = Scenario::from_text("bad-switch", include_str!("../scenarios/bad-switch.yaml"))?;
    let mut pager = Pager::default();
    Simulation::new(&scenario.base, 1).reporter(&mut pager).run()?;
    println!("bans by host: {:?}", pager.bans);
    Ok(())
}
