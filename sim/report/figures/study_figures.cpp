#include "sim/report/figures/study_figures.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/format.h>

#include "sim/report/figures/run.hpp"

namespace overlapsim {
namespace {

struct Column {
  std::string label;
  std::string_view unit;
  std::function<Json(const SweepRow&)> cell;
};

Json cell_of(double value) { return value; }

template <class Dimension>
Json cell_of(Quantity<Dimension> quantity) {
  return quantity.value;
}

Column figure_column(std::string label, std::string_view unit, auto field) {
  return {std::move(label), unit, [=](const SweepRow& row) { return row.*field ? cell_of(*(row.*field)) : Json(); }};
}

std::vector<Column> columns_of(const SweepFormat& format) {
  std::vector<Column> columns;
  for (std::size_t i = 0; i < format.columns.size(); ++i) {
    columns.push_back({format.columns[i], "flag", [=](const SweepRow& row) {
                         const Json value = typed_value(row.values[i]);
                         return value.is_number() ? value : Json(row.values[i]);
                       }});
  }
  const auto notes = [](const SweepRow& row) {
    Texts sentences = row.warnings;
    if (!row.reason.empty()) sentences.insert(sentences.begin(), row.reason);
    return sentences.empty() ? Json() : Json(fmt::to_string(fmt::join(sentences, " ")));
  };
  columns.insert(
      columns.end(),
      {{"status", "text", [](const SweepRow& row) { return Json(name_of(row.status)); }},
       figure_column("time", "time", &SweepRow::step),
       figure_column("first token", "time", &SweepRow::first_token),
       figure_column("each further", "time", &SweepRow::per_token),
       figure_column("tokens/s", "rate", &SweepRow::tokens_per_second),
       figure_column("tokens/s for each device", "rate", &SweepRow::tokens_per_second_and_device),
       figure_column("MFU", "share", &SweepRow::mfu),
       figure_column("exposed comm", "time", &SweepRow::exposed_comm),
       {"peak memory", "bytes", [](const SweepRow& row) { return row.peak > Bytes{0} ? whole(*row.peak) : Json(); }},
       {"costs", "text", [](const SweepRow& row) { return row.basis ? Json(name_of(*row.basis)) : Json(); }},
       {"notes", "text", notes}});
  return columns;
}

/// What the front trades, or else time over the first swept number.
Json axes_of(const std::vector<Column>& columns, const SweepSummary& summary, const SweepRow& sample) {
  const auto position = [&](std::string_view label) {
    return std::ranges::find_if(columns,
                                [&](const Column& column) { return column.label == label && column.unit != "flag"; }) -
           columns.begin();
  };
  if (summary.trades_for_throughput()) return {{"x", position("time")}, {"y", position("tokens/s for each device")}};
  if (sample.peak > Bytes{0})
    return {{"x", position(sample.tokens_per_second ? "tokens/s" : "time")}, {"y", position("peak memory")}};
  const auto number = std::ranges::find_if(
      columns, [&](const Column& column) { return column.unit == "flag" && column.cell(sample).is_number(); });
  return {{"x", number != columns.end() ? number - columns.begin() : position("exposed comm")},
          {"y", position("time")}};
}

}  // namespace

Json what_if_figure(const WhatIf& study) {
  constexpr std::size_t most_slices = 250'000;
  Json rows = Json::array();
  for (const WhatIfRow& row : study.rows) {
    Json json{{"label", row.label},
              {"time", row.step.value},
              {"exposed", row.exposed_comm.value},
              {"speedup", study.speedup(row)},
              {"isBound", row.is_bound},
              {"fits", row.fits},
              {"why", row.why},
              {"flags", row.flags}};
    if (const Result* result = rows.empty() ? &study.given : row.result.get())
      json["run"] = simulated_run(*result, row.label, Ranks::reported, most_slices);
    rows.push_back(std::move(json));
  }
  Json figure{{"kind", "whatif"}};
  const auto other = std::ranges::find_if(study.rows, [](const WhatIfRow& row) { return row.result != nullptr; });
  if (const WhatIfRow* best = study.best_strategy(); best != nullptr && best->result) {
    figure["chosen"] = best - study.rows.data();
  } else if (other != study.rows.end()) {
    figure["chosen"] = other - study.rows.begin();
  }
  figure["rows"] = std::move(rows);
  return figure;
}

Json sweep_figure(const SweepFormat& format, const SweepSummary& summary, const std::vector<SweepRow>& rows) {
  const std::vector<SweepRow> front = summary.pareto_front();
  std::map<std::int64_t, const SweepRow*> in_order;
  for (const std::vector<SweepRow>* some : {&rows, &front, &summary.best()}) {
    for (const SweepRow& row : *some) in_order.try_emplace(row.index, &row);
  }
  std::vector<Column> columns = columns_of(format);
  std::erase_if(columns, [&](const Column& column) {
    return std::ranges::all_of(in_order, [&](const auto& entry) { return column.cell(*entry.second).is_null(); });
  });

  Json figure{{"kind", "sweep"}, {"columns", Json::array()}, {"front", Json::array()}};
  for (const Column& column : columns) figure["columns"].push_back({{"label", column.label}, {"unit", column.unit}});
  if (!front.empty()) figure["axes"] = axes_of(columns, summary, front.back());
  for (const SweepRow& row : front) {
    if (front.back().peak > Bytes{0})
      figure["front"].push_back(std::distance(in_order.begin(), in_order.find(row.index)));
  }
  if (std::ssize(in_order) < summary.count()) {
    figure["note"] = fmt::format("The page has {} of the {}, the best and the front among them; --out has them all.",
                                 with_commas(std::ssize(in_order)), counted(summary.count(), "row"));
  }
  Json& lines = figure["rows"] = Json::array();
  for (const auto& [index, row] : in_order) {
    Json& cells = lines.emplace_back(Json::array());
    for (const Column& column : columns) cells.push_back(column.cell(*row));
  }
  return figure;
}

Json prediction_figure(const std::vector<CheckedRow>& rows) {
  std::map<Subject, std::map<std::string, Json>> subjects;
  for (const CheckedRow& checked : rows) {
    const Measurement& row = checked.row;
    Json& group = subjects[row.subject][std::string(trimmed(row.platform + ' ' + row.variety))];
    group["measured"].push_back(row.measured);
    group["predicted"].push_back(checked.predicted());
    group["row"].push_back(fmt::format("{} ({})", row.label, std::filesystem::path(row.place).filename().string()));
  }
  Json plots = Json::array();
  for (auto& [subject, groups] : subjects) {
    Json& plot =
        plots.emplace_back(Json{{"label", name_of(subject)}, {"unit", subject == Subject::memory ? "bytes" : "time"}});
    for (auto& [label, group] : groups) {
      group["label"] = label;
      plot["groups"].push_back(std::move(group));
    }
  }
  return plots.empty() ? Json() : Json{{"kind", "predictions"}, {"plots", std::move(plots)}};
}

}  // namespace overlapsim
