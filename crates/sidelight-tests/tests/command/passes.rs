//! Tasks that span the blocks of a streamed file.

use sidelight::unstable::{Samples, ShardBytes};
use sidelight::{Categories, Labels, Table, TaskData, TaskOptions, fit_tasks};
use sidelight::{Error, Result, Run};
use sidelight_cli::{HELD_VALUES, Spanning};

#[test]
fn pieces_that_go_through_files_make_the_same_tasks() -> Result<()> {
    let (run, rows) = (Run::new(), Table::from_f64((0..90).map(f64::from).collect::<Vec<_>>(), 90, 1)?);
    let (ids, labels) =
        (Categories::from_integers([Some(0); 90]), Labels::Numbers((0..90).map(f64::from).collect()));
    let model = fit_tasks(&TaskData::new(&rows).task(&ids).labels(&labels), &TaskOptions::default(), &run)?;
    let unseen = Categories::from_integers((0..90).map(|row| Some(1 + row % 9)));
    let gathered = |values| {
        let mut spanning = Spanning::new(values)?;
        (0..3).try_for_each(|part| {
            spanning.add(model.required_tasks()?.sample_unseen(&rows, &unseen, 90 * part, &run)?)
        })?;
        let sets = spanning.each(&run, Ok)?;
        let (count, mut all) = (sets.len(), Samples::default());
        sets.into_iter().for_each(|set| all.merge(set));
        Ok::<_, Error>((count, all.0.len(), all.to_bytes()?))
    };
    let (in_memory, on_disk) = (gathered(0)?, gathered(2 * HELD_VALUES)?);
    assert!(in_memory.0 == 1 && on_disk.0 > 1);
    assert!(in_memory.1 == 9 && in_memory.2 == on_disk.2);
    Ok(())
}
