# frozen_string_literal: true

require "sidekiq"

# What the jobs report to. The interpreter lock is not released inside `ran`, so it needs no mutex.
module Probe
  LATENCIES = []
  @count = 0
  @reached = Queue.new

  class << self
    attr_reader :count

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)

    def ran
      @reached << nil if (@count += 1) == @goal
    end

    def await(goal)
      @goal = goal
      @reached.pop while @count < goal
      @count
    end
  end
end

class Noop
  include Sidekiq::Job

  def perform(_value) = Probe.ran
end

class Failing < Noop
  def perform(_value)
    Probe.ran
    raise "failed on purpose"
  end
end

class Latency < Noop
  def perform(pushed_at)
    Probe::LATENCIES << Probe.now - pushed_at
    Probe.ran
  end
end

# The least that the perform-later gem does for a call.
class Report
  def do_work = Probe.ran

  module Async
    class Proxy < Noop
      def perform(method, _id) = Report.new.public_send(method)
    end
  end
end
