#pragma once

// What the dynamic loader would do, worked out by reading files. None of their code runs.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace lockstep {

struct SearchPlace {
  std::string rule;  // "RPATH", "LD_LIBRARY_PATH", "RUNPATH", "cache" or "default"
  std::filesystem::path where;
};

struct Library {
  std::string name;                   // as it is asked for
  std::filesystem::path needed_by;    // the first file to ask
  std::filesystem::path file;         // empty if it was not found
  std::vector<SearchPlace> searched;  // in order; if it was found, then in the last
  std::string version;                // where one is known

  std::string rule() const { return file.empty() || searched.empty() ? "" : searched.back().rule; }
};

class Loader {
 public:
  Loader();

  // As dlopen would find it, from a program without search paths of its own.
  Library find(const std::string& name) const;

  // What LD_PRELOAD names.
  std::vector<Library> preloaded() const;

  // Loads `file` into a process that already has `loaded`, and adds the libraries that it needs, at any depth. One of
  // `companions` is taken where the search finds nothing.
  void load(const std::filesystem::path& file, std::vector<Library>& loaded,
            const std::vector<std::filesystem::path>& companions = {}) const;

 private:
  using Folders = std::vector<std::filesystem::path>;

  Library search(const std::string& name, const Folders& rpath, const Folders& runpath) const;

  Folders library_path_;
  std::multimap<std::string, std::filesystem::path> cache_;
};

}  // namespace lockstep
