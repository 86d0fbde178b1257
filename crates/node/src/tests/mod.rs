mod scripts;
mod simulation;
mod support;
