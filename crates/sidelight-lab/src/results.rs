//! Means and errors over runs, as rows and as plots.

use sidelight_report::{Curve, LineChart, Point};

use crate::experiment::{Method, Outline};

/// One method at one size.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// The method's full name.
    pub method: String,
    /// The rows, labels or tasks that it was given.
    pub size: usize,
    /// The mean over runs.
    pub mean: f64,
    /// Its standard error; NaN after one run.
    pub standard_error: f64,
    /// The number of runs.
    pub runs: usize,
}

/// What an experiment measured.
#[derive(Debug, Clone)]
pub struct Results {
    outline: Outline,
    methods: Vec<Method>,
    /// Ascending.
    pub sizes: Vec<usize>,
    /// By method, then by size.
    pub rows: Vec<Row>,
}

impl Results {
    pub(crate) fn new(
        outline: Outline,
        methods: Vec<Method>,
        sizes: Vec<usize>,
        values: impl Fn(&Method, usize) -> Vec<f64>,
    ) -> Self {
        let row = |method: &Method, size: usize| {
            let values = values(method, size);
            let count = values.len() as f64;
            let mean = values.iter().sum::<f64>() / count;
            let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
            Row {
                method: method.title(),
                size,
                mean,
                standard_error: (variance / count).sqrt(),
                runs: values.len(),
            }
        };
        let rows = methods.iter().flat_map(|method| sizes.iter().map(|&size| row(method, size))).collect();
        Self { outline, methods, sizes, rows }
    }

    /// The experiment's name, what it measures, and what its sizes count.
    pub fn names(&self) -> [&'static str; 3] {
        [self.outline.name, self.outline.measure, self.outline.size]
    }

    /// The learning curves, as one SVG with a plot for each kind of side data. Baselines are dashed.
    pub fn svg(&self) -> String {
        let mut panels: Vec<&str> = Vec::new();
        for method in self.methods.iter().filter(|method| !method.panel.is_empty()) {
            panels.extend((!panels.contains(&method.panel.as_str())).then_some(method.panel.as_str()));
        }
        let point = |row: &Row| Point { x: row.size as f64, y: row.mean, error: row.standard_error.max(0.0) };
        let chart = |panel: &str| {
            let shown = self.methods.iter().zip(self.rows.chunks(self.sizes.len()));
            let shown = shown.filter(|(method, _)| method.panel.is_empty() || method.panel == panel);
            let curve = |(method, rows): (&Method, &[Row])| Curve {
                name: method.name.clone(),
                points: rows.iter().map(point).collect(),
                dashed: method.panel.is_empty(),
            };
            let (x_label, y_label) = (self.outline.size.into(), self.outline.measure.into());
            LineChart {
                title: panel.into(),
                x_label,
                y_label,
                log_x: true,
                curves: shown.map(curve).collect(),
            }
        };
        let charts: Vec<_> =
            if panels.is_empty() { vec![chart("")] } else { panels.into_iter().map(chart).collect() };
        LineChart::side_by_side(&charts)
    }
}
