//! The record of a search, for the user.

use super::Tried;
use crate::fit::tasks::ground::Ground;
use crate::tasks::{Member, Reader};
use crate::{Candidate, Search, TaskBlend, Uses};

pub(super) fn record(
    tried: &[Tried],
    shares: &[f32],
    blend: &TaskBlend,
    reader: &Reader,
    ground: &Ground,
) -> Search {
    let unit = reader.coding.as_ref().map_or(1.0, |coding| ground.scoring.unit(coding));
    let uses = |member: &Member| match member {
        _ if reader.leading < reader.width() && !member.features.without_side => Uses::SideData,
        _ if member.is_individual() || member.self_training || member.features.centred => {
            Uses::UnlabelledRows
        }
        _ => Uses::Labels,
    };
    let honest = !reader.fitted_on_these_rows;
    let candidate = |(Tried { member, judged }, &share): (&Tried, &f32)| Candidate {
        name: member.name(),
        uses: uses(member),
        score: honest.then(|| unit * judged.score()),
        standard_error: honest.then(|| unit * judged.standard_error(ground)),
        weight: share.into(),
        dropped: None,
    };
    let candidates = tried.iter().zip(shares).map(candidate).collect();
    let mut reason = reason(blend, tried.len(), ground);
    if !honest {
        reason +=
            " No scores are given: the encoder was fitted on these rows, so new rows would not reach them.";
    }
    Search { scoring: ground.scoring, folds: ground.folds, candidates, reason }
}

fn reason(blend: &TaskBlend, tried: usize, ground: &Ground) -> String {
    let left_out = match ground.by_task {
        true => format!("{} labelled tasks, each left out in turn", ground.tested.len()),
        false => "held-out rows of the only labelled task".into(),
    };
    let mut sentences = vec![format!(
        "The model averages {} of {tried} candidates, weighted by how they did on {left_out}.",
        blend.members.len()
    )];
    if let Some(top) = blend.members.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)) {
        sentences.push(format!("The largest share, {:.0}%, goes to {}.", 100.0 * top.weight, top.name()));
    }
    if [blend.spread, blend.load] != [1.0; 2] && blend.members.iter().any(Member::is_individual) {
        sentences.push(format!("A is multiplied by {} and B by {}.", blend.spread, blend.load));
    }
    if blend.smoothing {
        sentences.push("Scores are smoothed over each task's own neighbours, which clearly helped.".into());
    }
    if blend.own_penalty.is_some() {
        sentences.push("A task with labels also gets an offset from its own.".into());
    }
    sentences.join(" ")
}
