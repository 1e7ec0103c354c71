//! `create_chart`, drawn as SVG.

use std::error::Error;
use std::ops::Range;

use aloi_run::Artifact;
use aloi_schema::Conforming;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Deserialize;

pub(super) const DECLARATION: (&str, &str, &str) = (
    "create_chart",
    "Draws a chart and attaches it to your answer. Each series has one value for each label or, in a scatter chart, \
     for each x. A pie has one series.",
    r#"{"type": "object", "required": ["type", "title", "series"], "additionalProperties": false, "properties": {
        "type": {"type": "string", "enum": ["bar", "line", "pie", "scatter"]},
        "title": {"type": "string", "maxLength": 200},
        "labels": {"type": "array", "items": {"type": "string"}, "maxItems": 1000, "description": "The categories."},
        "x": {"type": "array", "items": {"type": "number"}, "maxItems": 1000, "description": "For a scatter chart."},
        "series": {"type": "array", "minItems": 1, "maxItems": 8, "items": {
            "type": "object", "required": ["values"], "additionalProperties": false, "properties": {
                "name": {"type": "string"},
                "values": {"type": "array", "items": {"type": "number"}, "minItems": 1, "maxItems": 1000}}}},
        "x_label": {"type": "string"},
        "y_label": {"type": "string"}}}"#,
);

const SIZE: (u32, u32) = (800, 480);
const LEGEND_WIDTH: u32 = 200;
const FONT: &str = "sans-serif";
const LETTER_WIDTH: usize = 7;
const MAX_TURNED: usize = 30;
const TURNED_LETTERS: usize = 24;
const MAX_SLICES: usize = 16;
const MAX_MAGNITUDE: f64 = 1e18;
/// Okabe and Ito's colours, which people with colour blindness can tell apart.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(204, 121, 167),
    RGBColor(240, 228, 66),
    RGBColor(102, 102, 102),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Bar,
    Line,
    Pie,
    Scatter,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart {
    r#type: Kind,
    title: String,
    labels: Vec<String>,
    x: Vec<f64>,
    series: Vec<Series>,
    x_label: String,
    y_label: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Series {
    name: String,
    values: Vec<f64>,
}

pub(super) fn create(arguments: &Conforming) -> Result<Artifact, String> {
    let chart: Chart = serde_json::from_str(arguments.json()).map_err(|error| error.to_string())?;
    chart.check()?;
    let mut svg = String::new();
    chart.draw(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area()).map_err(|error| error.to_string())?;
    let name = if chart.title.trim().is_empty() { "chart" } else { &chart.title };
    Ok(super::file::artifact(&format!("{name:.60}.svg"), svg, true))
}

/// Text that fits its place. XML cannot hold control characters, even escaped.
fn fitted(text: &str, room: usize) -> String {
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    if text.chars().count() > room { format!("{text:.0$}…", room - 1) } else { text }
}

fn colour(index: usize) -> RGBColor {
    let RGBColor(red, green, blue) = COLOURS[index % COLOURS.len()];
    if index < COLOURS.len() {
        RGBColor(red, green, blue)
    } else {
        RGBColor(128 + red / 2, 128 + green / 2, 128 + blue / 2)
    }
}

/// A range around some values that is never empty.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let scale = low.abs().max(high.abs());
    let margin = if high - low > (scale * 1e-9).max(1e-12) { (high - low) / 20.0 } else { (scale / 10.0).max(1.0) };
    (if low == 0.0 { low } else { low - margin })..high + margin
}

fn tick(value: &f64) -> String {
    let scales = [(1e12, "T"), (1e9, "B"), (1e6, "M")];
    let (scale, suffix) = scales.into_iter().find(|(scale, _)| value.abs() >= *scale).unwrap_or((1.0, ""));
    // Rounding hides the dust that adding up steps leaves.
    let rounded = if value.abs() < 1e-13 { 0.0 } else { format!("{:.9e}", value / scale).parse().unwrap_or(0.0) };
    format!("{rounded}{suffix}")
}

impl Chart {
    fn check(&self) -> Result<(), String> {
        let (axis, count) =
            if self.r#type == Kind::Scatter { ("x", self.x.len()) } else { ("labels", self.labels.len()) };
        if let Some(series) = self.series.iter().find(|series| series.values.len() != count) {
            return Err(format!("a series has {} values, and {axis} has {count}", series.values.len()));
        }
        if self.values().chain(self.x.iter().copied()).any(|value| value.abs() > MAX_MAGNITUDE) {
            return Err(format!("a value is beyond {MAX_MAGNITUDE:e}"));
        }
        let is_divisible = self.values().all(|value| value >= 0.0) && self.values().sum::<f64>() > 0.0;
        if self.r#type == Kind::Pie && !(self.series.len() == 1 && count <= MAX_SLICES && is_divisible) {
            return Err(format!("a pie takes one series of up to {MAX_SLICES} values, none negative and not all zero"));
        }
        Ok(())
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.series.iter().flat_map(|series| series.values.iter().copied())
    }

    fn draw(&self, area: &Area<'_>) -> Drawn {
        area.fill(&WHITE)?;
        let body = area.margin(12, 8, 8, 8).titled(&fitted(&self.title, 70), (FONT, 24))?;
        let total: f64 = self.values().sum();
        let legend: Vec<String> = match self.r#type {
            Kind::Pie => self
                .labels
                .iter()
                .zip(self.values())
                .map(|(label, value)| format!("{} ({:.0}%)", fitted(label, 18), 100.0 * value / total))
                .collect(),
            _ if self.series.len() == 1 => Vec::new(),
            _ => self.series.iter().map(|series| fitted(&series.name, 24)).collect(),
        };
        let (plot, side) = body.split_horizontally(SIZE.0 - if legend.is_empty() { 16 } else { LEGEND_WIDTH });
        for (index, entry) in legend.into_iter().enumerate() {
            let y = 32 + 24 * index as i32;
            side.draw(&Rectangle::new([(0, y - 6), (12, y + 6)], colour(index).filled()))?;
            side.draw(&Text::new(entry, (18, y), TextStyle::from((FONT, 15)).pos(Pos::new(HPos::Left, VPos::Center))))?;
        }
        if self.r#type == Kind::Pie { self.pie(&plot) } else { self.axes(&plot) }?;
        Ok(area.present()?)
    }

    fn pie(&self, area: &Area<'_>) -> Drawn {
        let ((x, y), (width, height)) = (area.get_base_pixel(), area.dim_in_pixel());
        let (centre, radius) = ((x + width as i32 / 2, y + height as i32 / 2), f64::from(height) * 0.44);
        let (colours, unlabelled): (Vec<_>, Vec<_>) = (0..self.labels.len()).map(|index| (colour(index), "")).unzip();
        let mut pie = Pie::new(&centre, &radius, &self.series[0].values, &colours, &unlabelled);
        pie.start_angle(-90.0);
        Ok(area.draw(&pie)?)
    }

    fn axes(&self, area: &Area<'_>) -> Drawn {
        let (kind, count) = (self.r#type, self.labels.len());
        let xs = if kind == Kind::Scatter { self.x.clone() } else { (0..count).map(|index| index as f64).collect() };
        let across = if kind == Kind::Scatter { span(xs.iter().copied()) } else { -0.5..count as f64 - 0.5 };
        let up = span(self.values().chain((kind == Kind::Bar).then_some(0.0)));
        let ticks = if kind == Kind::Scatter { 8 } else { count.min(12) };
        let room = (area.dim_in_pixel().0 as usize - 100) / ticks / LETTER_WIDTH;
        // Labels that do not fit side by side are turned, rather than cut until they all read alike.
        let longest = self.labels.iter().map(|label| label.chars().count()).max().unwrap_or(0).min(TURNED_LETTERS);
        let is_turned = kind != Kind::Scatter && longest > room;
        let mut plot = ChartBuilder::on(area)
            .margin(16)
            .x_label_area_size(if is_turned { 30 + (longest * LETTER_WIDTH) as u32 } else { 44 })
            .y_label_area_size(72)
            .build_cartesian_2d(across, up.clone())?;
        let category = |x: &f64| {
            let label = self.labels.get(x.round() as usize).filter(|_| (x - x.round()).abs() < 1e-6);
            label.map(|label| fitted(label, room)).unwrap_or_default()
        };
        let only_name = self.series.first().filter(|_| self.series.len() == 1 && self.y_label.is_empty());
        plot.configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style((FONT, 15))
            .x_labels(if is_turned { 0 } else { ticks })
            .x_label_formatter(if kind == Kind::Scatter { &tick } else { &category })
            .y_label_formatter(&tick)
            .x_desc(fitted(&self.x_label, 60))
            .y_desc(fitted(only_name.map_or(&self.y_label, |series| &series.name), 40))
            .draw()?;
        if is_turned {
            let style = TextStyle::from((FONT, 15))
                .transform(FontTransform::Rotate270)
                .pos(Pos::new(HPos::Right, VPos::Center));
            let (left, top) = area.get_base_pixel();
            for (x, label) in xs.iter().zip(&self.labels).step_by(count.div_ceil(MAX_TURNED)) {
                let (x, y) = plot.backend_coord(&(*x, up.start));
                area.draw_text(&fitted(label, TURNED_LETTERS), &style, (x - left, y - top + 6))?;
            }
        }
        let bar = 0.8 / self.series.len() as f64;
        for (index, series) in self.series.iter().enumerate() {
            let (points, colour) = (xs.iter().copied().zip(series.values.iter().copied()), colour(index));
            match kind {
                Kind::Bar => plot.draw_series(points.map(|(x, y)| {
                    let left = x - 0.4 + bar * index as f64;
                    Rectangle::new([(left, 0.0), (left + bar, y)], colour.filled())
                })),
                Kind::Line => plot.draw_series(
                    LineSeries::new(points, colour.filled().stroke_width(2)).point_size(if count <= 40 {
                        3
                    } else {
                        0
                    }),
                ),
                _ => plot.draw_series(points.map(|point| Circle::new(point, 4, colour.mix(0.8).filled()))),
            }?;
        }
        Ok(())
    }
}
