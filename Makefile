# The front door. CMakeLists.txt describes the build.
BUILD ?= build
CMAKE_OPTIONS ?=

.PHONY: all clean

all:
	cmake -S . -B $(BUILD) -G Ninja $(CMAKE_OPTIONS)
	cmake --build $(BUILD)

clean:
	rm -rf $(BUILD)
