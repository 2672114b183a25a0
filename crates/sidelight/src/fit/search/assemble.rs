//! Joins the members of a blend into one encoder and one head.

use std::sync::Arc;

use super::candidates::name;
use super::learner::{Fitted, log_shares};
use super::plan::Plan;
use crate::Blend;
use crate::encoder::FittedEncoder;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::side::{LossCurve, Trained};

/// Members that share an encoder share one pass through it. The blend's representation is each
/// encoder's scores, side by side, and its head adds them up.
pub fn assemble<'a>(blend: &Blend, fitted: impl Iterator<Item = &'a Fitted>, plan: &Plan<'_>) -> Trained {
    let inputs = Arc::new(FittedEncoder::Identity(plan.whole.features.columns()));
    let (mut parts, mut losses) = (Vec::<(&Arc<FittedEncoder>, Affine)>::new(), Vec::new());
    for (member, fitted) in blend.members.iter().zip(fitted) {
        let own = if fitted.encoder.is_identity() { &inputs } else { &fitted.encoder };
        for (encoder, head) in fitted.trend.iter().map(|trend| (&inputs, trend)).chain([(own, &fitted.head)])
        {
            let mut head = head.clone();
            head.scale(member.weight as f32);
            if let Some((_, sum)) = parts.iter_mut().find(|(known, _)| Arc::ptr_eq(known, encoder)) {
                sum.weights.add_scaled(1.0, &head.weights);
                sum.bias.iter_mut().zip(head.bias.iter()).for_each(|(sum, bias)| *sum += bias);
                continue;
            }
            parts.push((encoder, head));
            let renamed = |curve: &LossCurve| LossCurve {
                name: format!("{}: {}", name(member), curve.name),
                ..curve.clone()
            };
            losses.extend(fitted.losses.iter().map(renamed));
        }
    }
    let outputs = plan.target.outputs();
    let add_up =
        Matrix::from_fn(parts.len() * outputs, outputs, |input, output| f32::from(input % outputs == output));
    let prior =
        log_shares(&plan.target, &plan.weights).into_iter().map(|log| blend.prior_weight as f32 * log);
    let scorer = |(encoder, head): (&Arc<FittedEncoder>, Affine)| {
        FittedEncoder::clone(encoder).then(FittedEncoder::Affine(head))
    };
    let encoder = FittedEncoder::Beside(parts.into_iter().map(scorer).collect());
    Trained { encoder, head: Some(Affine::new(add_up, prior.collect())), losses }
}
