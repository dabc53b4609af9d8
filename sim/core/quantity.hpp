#pragma once

/// Units as types. The library installs this header, so later releases keep what it declares.

#include <compare>
#include <string>

namespace overlapsim {

template <class Dimension>
struct Quantity {
  constexpr Quantity() = default;
  constexpr explicit Quantity(double in_base_units) : value(in_base_units) {}

  double value = 0;  // Bytes, seconds, operations, joules, or their ratios. Prefixes belong to input and output.

  constexpr bool operator==(const Quantity&) const = default;
  constexpr std::partial_ordering operator<=>(const Quantity& other) const { return value <=> other.value; }
  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  constexpr Quantity& operator*=(double factor) { return *this = *this * factor; }
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity{a.value + b.value}; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity{a.value - b.value}; }
  friend constexpr Quantity operator*(Quantity a, double factor) { return Quantity{a.value * factor}; }
  friend constexpr Quantity operator*(double factor, Quantity a) { return a * factor; }
  friend constexpr Quantity operator/(Quantity a, double divisor) { return Quantity{a.value / divisor}; }
  friend constexpr double operator/(Quantity a, Quantity b) { return a.value / b.value; }
};

using Bytes = Quantity<struct BytesTag>;
using Bandwidth = Quantity<struct BandwidthTag>;
using Duration = Quantity<struct DurationTag>;
using Flops = Quantity<struct FlopsTag>;
using FlopRate = Quantity<struct FlopRateTag>;
using Energy = Quantity<struct EnergyTag>;
using EnergyPerByte = Quantity<struct EnergyPerByteTag>;

constexpr Duration operator/(Bytes size, Bandwidth rate) { return Duration{size.value / rate.value}; }
constexpr Bandwidth operator/(Bytes size, Duration time) { return Bandwidth{size.value / time.value}; }
constexpr Bytes operator*(Bandwidth rate, Duration time) { return Bytes{rate.value * time.value}; }
constexpr Duration operator/(Flops work, FlopRate rate) { return Duration{work.value / rate.value}; }
constexpr FlopRate operator/(Flops work, Duration time) { return FlopRate{work.value / time.value}; }
constexpr Energy operator*(Bytes size, EnergyPerByte cost) { return Energy{size.value * cost.value}; }

constexpr Bytes megabytes(double count) { return Bytes{count * 1e6}; }
constexpr Bytes gigabytes(double count) { return Bytes{count * 1e9}; }
constexpr Bytes mebibytes(double count) { return Bytes{count * 0x1p20}; }
constexpr Bytes gibibytes(double count) { return Bytes{count * 0x1p30}; }
constexpr Bandwidth gigabytes_per_second(double count) { return Bandwidth{count * 1e9}; }
constexpr Duration nanoseconds(double count) { return Duration{count * 1e-9}; }
constexpr Duration microseconds(double count) { return Duration{count * 1e-6}; }
constexpr Duration milliseconds(double count) { return Duration{count * 1e-3}; }
constexpr FlopRate teraflops(double count) { return FlopRate{count * 1e12}; }
constexpr EnergyPerByte picojoules_per_bit(double count) { return EnergyPerByte{count * 8e-12}; }

constexpr double in_milliseconds(Duration time) { return time.value * 1e3; }
constexpr double in_microseconds(Duration time) { return time.value * 1e6; }

/// Three significant digits under a decimal prefix: "17.4 GB".
std::string to_text(Bytes size);
std::string to_text(Bandwidth rate);
std::string to_text(Duration time);
std::string to_text(Flops work);
std::string to_text(FlopRate rate);
std::string to_text(Energy energy);

}  // namespace overlapsim
