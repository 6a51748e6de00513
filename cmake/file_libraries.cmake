# Finds the libraries that the command needs. pip goes on without them, and builds only libsubpix.
if(NOT SKBUILD)
    set(required REQUIRED)
endif()
find_package(PkgConfig ${required})
if(PkgConfig_FOUND)
    pkg_check_modules(formats ${required} IMPORTED_TARGET libtiff-4>=4.5 libpng libjpeg libdeflate
        netcdf yaml-0.1 liblz4 expat matio)
    # Debian's hdf5.pc is a link that is made on installation, so an unpacked root has only the first.
    pkg_search_module(hdf5 ${required} IMPORTED_TARGET hdf5-serial>=1.10.5 hdf5>=1.10.5)
    pkg_check_modules(cairo ${required} IMPORTED_TARGET cairo)
endif()
if(NOT (formats_FOUND AND hdf5_FOUND AND cairo_FOUND))
    message(WARNING "Without the file libraries, the package takes only arrays; see docs/install.md")
    set(SUBPIX_COMMAND OFF)
endif()
