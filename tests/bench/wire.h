#pragma once

#include <string>

namespace tenfold::bench {

// Prints what small calls and transfers cost. The server has large.npy under its data root.
void MeasureWire(const std::string& address);

}  // namespace tenfold::bench
