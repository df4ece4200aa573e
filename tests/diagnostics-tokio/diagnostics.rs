include!("../diagnostics/diagnostics.rs");
