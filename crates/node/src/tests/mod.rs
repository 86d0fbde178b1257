mod simulation;
mod support;
