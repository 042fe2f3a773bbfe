// How `lockstep exec` and the processes under it talk: settings go down in variables, and reports come back as files.
#pragma once

namespace lockstep::vgpu::protocol {

inline constexpr const char* kSeed = "LOCKSTEP_VGPU_SEED";
inline constexpr const char* kChecks = "LOCKSTEP_VGPU_CHECKS";
inline constexpr const char* kDevices = "LOCKSTEP_VGPU_DEVICES";
inline constexpr const char* kFullPrecision = "LOCKSTEP_VGPU_FULL_PRECISION";
// When 1, a refused memory access is a finding but no CUDA error.
inline constexpr const char* kCarryOn = "LOCKSTEP_VGPU_CARRY_ON";

// A folder. Each process takes the first free number N at its first CUDA call, and keeps two files up to date:
// N.json as control.h's take_report gives it, and N.pending, one byte that is 1 while queued work has not run.
inline constexpr const char* kReportFolder = "LOCKSTEP_VGPU_REPORTS";

inline constexpr int kMostDevices = 16;

}  // namespace lockstep::vgpu::protocol
