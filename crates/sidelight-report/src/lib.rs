//! Sidelight's results as HTML and SVG.
