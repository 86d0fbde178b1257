//! One conversion, from attributes of an event to those of a view.

use std::fmt;
use std::sync::Arc;

use eventlets_model::unit::{Scale, tidy};
use eventlets_model::{
    Block, Cell, Diagnostic, Event, Fields, Function, Number, Path, Value, ViewId, excerpt,
};

use crate::written::Origin;

#[derive(Clone)]
pub(crate) struct Step {
    pub from: Vec<Path>,
    pub to: Vec<Path>,
    pub work: Work,
    /// For people.
    pub about: String,
}

#[derive(Clone)]
pub(crate) enum Work {
    Move,
    Scale(Scale),
    /// Without paths it takes the whole event, and gives attributes to set.
    Call(Arc<dyn Function>),
    Metadata(Path),
    Coordinates(Frame),
    /// The rule has a function for the other direction only.
    Missing,
}

/// Between a sensor's own two numbers and global coordinates.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    /// From the sensor's units to those of the root, and to degrees.
    pub scales: [Scale; 2],
    /// For polar coordinates: 1, or -1 if the angle goes clockwise.
    pub turn: Option<f64>,
    pub origin: Option<Origin>,
    pub is_to_global: bool,
}

impl Frame {
    fn origin(&self, metadata: Option<Fields<'_>>) -> Result<Origin, String> {
        let number = |name| metadata?.get(name)?.as_number().map(Number::to_f64);
        let own = number("x").zip(number("y")).map(|(x, y)| Origin {
            x,
            y,
            heading: number("heading").unwrap_or(0.0),
        });
        own.or(self.origin).ok_or_else(|| {
            "the sensor's position is not known: its producer has no metadata `x` and `y`".to_owned()
        })
    }

    fn convert(&self, [first, second]: [f64; 2], Origin { x, y, heading }: Origin) -> [f64; 2] {
        let rotate = |[x, y]: [f64; 2], degrees: f64| {
            let (sin, cos) = degrees.to_radians().sin_cos();
            [x * cos - y * sin, x * sin + y * cos]
        };
        if self.is_to_global {
            let own = [self.scales[0].apply(first), self.scales[1].apply(second)];
            let [east, north] = self
                .turn
                .map_or_else(|| rotate(own, heading), |turn| rotate([own[0], 0.0], heading + turn * own[1]));
            return [tidy(x + east), tidy(y + north)];
        }
        let [ahead, left] = rotate([first - x, second - y], -heading).map(tidy);
        let own = self.turn.map_or([ahead, left], |turn| {
            [ahead.hypot(left), (turn * left.atan2(ahead).to_degrees()).rem_euclid(360.0)]
        });
        [0, 1].map(|axis| tidy(self.scales[axis].reversed().apply(own[axis])))
    }
}

/// What a step works on.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub index: usize,
    pub source: Option<ViewId>,
    pub target: ViewId,
    pub metadata: Option<Fields<'a>>,
}

/// `None` for what is absent or null. Some sensors send numbers as text.
#[inline]
fn number_at(event: Event<'_>, path: &Path) -> Result<Option<f64>, String> {
    match path.get(event.fields()) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Float(number)) => Ok(Some(number)),
        Some(Value::Int(number)) => Ok(Some(number as f64)),
        Some(other) => other_number(other, path).map(Some),
    }
}

#[cold]
fn other_number(value: Value<'_>, path: &Path) -> Result<f64, String> {
    let number = value.as_number().or_else(|| Number::parse(value.as_text()?.trim())).map(Number::to_f64);
    number
        .filter(|number| number.is_finite())
        .ok_or_else(|| format!("`{path}` is {}, and not a number", excerpt(&value.to_string())))
}

#[inline]
fn finite(number: f64) -> Result<Option<Cell>, String> {
    if number.is_finite() { Ok(Some(Cell::float(number))) } else { Err("the result is too large".to_owned()) }
}

impl Step {
    pub fn reversed(&self, work: Work) -> Self {
        Self { from: self.to.clone(), to: self.from.clone(), work, about: self.about.clone() }
    }

    #[inline(always)]
    pub fn run(&self, block: &mut Block, job: Job<'_>) -> Result<(), Box<Diagnostic>> {
        // By far the most common step gives a number another unit.
        if let Work::Scale(scale) = &self.work
            && let Some(number) = block.seen(job.index, job.source).cell(&self.from[0]).and_then(Cell::as_f64)
            && let converted = scale.apply(number)
            && converted.is_finite()
        {
            block.edit_view(job.target, &self.to[0], Some(Cell::float(converted)));
            return Ok(());
        }
        self.run_any(block, job).map_err(|error| self.failure(error))
    }

    #[inline(never)]
    fn run_any(&self, block: &mut Block, job: Job<'_>) -> Result<(), Diagnostic> {
        let event = block.seen(job.index, job.source);
        match &self.work {
            Work::Move => block.edit_view(job.target, &self.to[0], event.cell(&self.from[0])),
            Work::Scale(scale) => {
                let cell = match number_at(event, &self.from[0]).map_err(Diagnostic::new)? {
                    Some(number) => finite(scale.apply(number)).map_err(Diagnostic::new)?,
                    None => event.cell(&self.from[0]),
                };
                block.edit_view(job.target, &self.to[0], cell);
            }
            Work::Missing => return Err(Diagnostic::new("its rule has no function for this direction")),
            Work::Metadata(name) => {
                if let Some(value) = job.metadata.and_then(|metadata| name.get(metadata)) {
                    let cell = block.import(value);
                    block.edit_view(job.target, &self.to[0], Some(cell));
                }
            }
            Work::Coordinates(frame) => {
                let cells = self.coordinates(frame, event, job.metadata).map_err(Diagnostic::new)?;
                self.to.iter().zip(cells).for_each(|(path, cell)| block.edit_view(job.target, path, cell));
            }
            Work::Call(function) => {
                let whole = Value::Object(event.fields());
                let Some(value) = self.from.first().map_or(Some(whole), |path| path.get(event.fields()))
                else {
                    return Ok(());
                };
                let mut scratch = Block::default();
                let result = function
                    .call([value, whole, job.metadata.map_or(Value::Null, Value::Object)], &mut scratch)?;
                let results = match (self.to.first(), result) {
                    (Some(path), _) => vec![(path.clone(), result)],
                    (None, Value::Object(fields)) => {
                        fields.iter().map(|field| (Path::new(&[field.name()]), field.value())).collect()
                    }
                    (None, other) => {
                        return Err(Diagnostic::new(format!(
                            "it gave {}, and not an object of attributes",
                            other.kind_name()
                        )));
                    }
                };
                for (path, value) in results {
                    let cell = block.import(value);
                    block.edit_view(job.target, &path, Some(cell));
                }
            }
        }
        Ok(())
    }

    fn coordinates(
        &self,
        frame: &Frame,
        event: Event<'_>,
        metadata: Option<Fields<'_>>,
    ) -> Result<[Option<Cell>; 2], String> {
        match [number_at(event, &self.from[0])?, number_at(event, &self.from[1])?] {
            [None, None]
                if self
                    .to
                    .iter()
                    .any(|path| !matches!(path.get(event.fields()), None | Some(Value::Null))) =>
            {
                Err(format!(
                    "the event has neither `{}` nor `{}`, as its context says it should",
                    self.from[0], self.from[1]
                ))
            }
            [None, None] => Ok([None; 2]),
            [Some(first), Some(second)] => {
                let [x, y] = frame.convert([first, second], frame.origin(metadata)?);
                Ok([finite(x)?, finite(y)?])
            }
            _ => Err(format!("the event has only one of `{}` and `{}`", self.from[0], self.from[1])),
        }
    }

    #[cold]
    fn failure(&self, error: Diagnostic) -> Box<Diagnostic> {
        Diagnostic { message: format!("cannot convert {self}: {}", error.message), ..error }.into()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |paths: &[Path]| match (paths, &self.work) {
            ([], Work::Metadata(name)) => format!("the producer's {name}"),
            ([], _) => "the event".to_owned(),
            _ => paths.iter().map(Path::as_str).collect::<Vec<_>>().join(", "),
        };
        write!(f, "{} → {}", names(&self.from), names(&self.to))?;
        if self.about.is_empty() { Ok(()) } else { write!(f, " ({})", self.about) }
    }
}
