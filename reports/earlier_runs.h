#pragma once

// OUT/earlier/N: the runs that later ones have displaced.

#include <filesystem>
#include <vector>

namespace lockstep {

// The latest first.
std::vector<std::filesystem::path> earlier_runs(const std::filesystem::path& out);

// Where the next one goes.
std::filesystem::path next_shelf(const std::filesystem::path& out);

// Whether the folder holds the work of `run` or `report`, as opposed to that of a command for one case.
bool holds_a_sweep(const std::filesystem::path& folder);

// Keeps the latest sweeps and, apart from them, the latest other runs, so that no number of replays pushes out the run
// that they came from. Only Lockstep's own files go.
void prune_earlier_runs(const std::filesystem::path& out);

}  // namespace lockstep
