name: subpix
display_name: subpix
contributions:
  commands:
    - id: subpix.read
      title: Open a recording
      python_name: subpix._napari.reader:get_reader
    - id: subpix.flow
      title: Measure flow fields
      python_name: subpix._napari.flow:FlowPanel
    - id: subpix.beads
      title: Track beads
      python_name: subpix._napari.beads:BeadPanel
    - id: subpix.drift
      title: Align a movie
      python_name: subpix._napari.drift:DriftPanel
  widgets:
    - {command: subpix.flow, display_name: Flow}
    - {command: subpix.beads, display_name: Beads}
    - {command: subpix.drift, display_name: Drift}
  readers:
    - command: subpix.read
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.stk", "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.pgm", "*.ppm", "*.pnm",
        "*.mrc", "*.mrcs", "*.eer", "*.gain", "*.dm3", "*.dm4", "*.h5", "*.hdf5", "*.mat", "*.cine",
        "*.mraw", "*.cih", "*.cihx", "*.im7", "*.b16", "*.seq",
        "*.avi", "*.mp4", "*.m4v", "*.mov", "*.mkv", "*.webm", "*.mpg", "*.mpeg", "*.mts", "*.m2ts",
        "*.ts", "*.wmv", "*.flv", "*.ogv", "*.y4m", "*.nut", "*.mxf", "*.gif", "*.mjpg", "*.mjpeg",
        "*.h264", "*.h265",
      ]
