# defocus = slope x distance + offset, with the distance in pixels
format_version: 1
slope: 0.40009106875282757
offset: -16.000923569827243
range: [14.911039733886719,65.06549987792968]
unit: "um"
residual: 0.00832658571879093
frames: 11
method: cepstrum
copies: beside
