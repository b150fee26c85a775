# frozen_string_literal: true

# The Ruby side of ts-sidekiq {{VERSION}}, for Sidekiq 6.4, 7 and 8. To update it:
#
#   npx ts-sidekiq ruby > config/initializers/ts_sidekiq.rb
#
#   TsSidekiq.job("RenderPdf", queue: "node")
#   TsSidekiq.with_context(request_id: "r-1") { RenderPdf.perform_async(7) }
#   TsSidekiq.dispatch(RenderPdf, 7).wait(5)

require "digest"
require "securerandom"
require "sidekiq"
require "sidekiq/job_logger"
require "sidekiq/job_retry"

module TsSidekiq
  class Error < StandardError; end

  # The wait is over, but the job goes on. `TsSidekiq.attach` waits for it again.
  class WaitTimeout < Error; end

  # The job is dead, was cancelled or deleted, or gave a result that cannot be sent.
  class JobFailed < Error
    # The error's name in the language that raised it, and its stack as text.
    attr_reader :error_class, :stack

    def initialize(error)
      @error_class, @stack = error.values_at("name", "stack")
      super("#{error_class}: #{error["message"]}")
    end
  end

  class << self
    # Defines a constant for a job that runs in Node. The options are those of `sidekiq_options`.
    def job(name, **options)
      *path, last = name.to_s.split("::")
      home = path.reduce(Object) do |outer, inner|
        outer.const_defined?(inner, false) ? outer.const_get(inner, false) : outer.const_set(inner, Module.new)
      end
      job = home.const_defined?(last, false) ? home.const_get(last, false) : home.const_set(last, Class.new(NodeJob))
      raise ArgumentError, "#{name} is already defined in Ruby, so it cannot be a Node job" unless job < NodeJob

      job.sidekiq_options(options)
      job
    end

    # Enqueues a job whose result is kept. `job` is a Sidekiq job class, or what its `set` gives.
    def dispatch(job, *args)
      raise ArgumentError, "#{job.inspect} is not a Sidekiq job class" unless job.respond_to?(:perform_async)

      jid = job.set("dispatched" => true).perform_async(*args)
      jid ? Run.new(jid) : raise(Error, "Client middleware stopped the job, so there is nothing to wait for")
    end

    def attach(jid)
      Run.new(jid)
    end

    # The tags go on Sidekiq's log lines, and travel with every job that is enqueued in the block.
    def with_context(tags, &block)
      within(context.merge(tags.transform_keys(&:to_s).compact)) do
        Sidekiq::Context.with(tags.transform_keys(&:to_sym).compact, &block)
      end
    end

    def context
      Thread.current[:ts_sidekiq_context] || {}
    end

    def within(tags)
      outer = Thread.current[:ts_sidekiq_context]
      Thread.current[:ts_sidekiq_context] = tags
      yield
    ensure
      Thread.current[:ts_sidekiq_context] = outer
    end

    # The tags that a job arrived with.
    def tags_of(job)
      others = job["log_context"].is_a?(Hash) ? job["log_context"] : {}
      others.merge(job.slice("request_id")).compact
    end
  end

  class NodeJob
    include Sidekiq::Worker

    def perform(*)
      raise Error, "#{self.class} runs in Node, and cannot be performed in Ruby"
    end
  end

  # Rack middleware.
  class RequestId
    def initialize(app)
      @app = app
    end

    def call(env)
      TsSidekiq.with_context(request_id: env["action_dispatch.request_id"]) { @app.call(env) }
    end
  end

  # Client middleware. Sidekiq also runs it on retries and scheduled jobs, so it keeps what is there.
  class StampContext
    def call(_class, job, _queue, _pool)
      tags = TsSidekiq.context
      others = tags.reject { |name, _| name == "request_id" || name == "parent_jid" }
      job["request_id"] ||= tags["request_id"].to_s if tags["request_id"]
      job["parent_jid"] ||= tags["parent_jid"] if tags["parent_jid"]
      job["log_context"] ||= others unless others.empty?
      yield
    end
  end

  # Server middleware.
  class CarryContext
    def call(_instance, job, _queue, &block)
      TsSidekiq.within(TsSidekiq.tags_of(job).merge("parent_jid" => job["jid"]), &block)
    end
  end

  # Sidekiq logs "start" before any middleware runs, so the tags are added here.
  module LogContext
    def prepare(job, &block)
      super(job) do
        tags = TsSidekiq.tags_of(job).merge(job.slice("parent_jid")).transform_keys(&:to_sym)
        Sidekiq::Context.with(tags.merge(Sidekiq::Context.current), &block)
      end
    end
  end

  # Server middleware. On its own queue a Node job would only be fetched by the next idle Ruby thread, so it goes to
  # a queue beside that one, which the same Node workers serve.
  class HandBack
    def call(instance, job, queue)
      return yield unless instance.is_a?(NodeJob)

      beside = "{{HANDED_BACK}}#{queue}"
      Sidekiq.redis do |redis|
        redis.multi do |transaction|
          transaction.lpush("queue:#{beside}", Sidekiq.dump_json(job.merge("handed_back" => true)))
          transaction.sadd("queues", [beside])
        end
      end
      Sidekiq.logger.info("handed back to Node")
    end
  end

  # A dispatched job.
  class Run
    # Each waiting thread blocks a connection, so these are kept apart from Sidekiq's pool. They open on demand.
    CONNECTIONS = ConnectionPool.new(size: 256) do
      Sidekiq.redis { |redis| (Sidekiq::VERSION.to_i < 7) ? redis.dup : redis.config.new_client }
    end

    attr_reader :jid

    def initialize(jid)
      @jid = jid
    end

    # Gives the job's result, or raises JobFailed once it has no retries left.
    def wait(seconds = 60)
      deadline = now + seconds
      inbox = SecureRandom.hex(12)
      while (ending = Record.call(:watch, jid, inbox)) == 1
        left = deadline - now
        raise WaitTimeout, "Job #{jid} has not ended after #{seconds} s, and may still run" if left <= 0

        await("{{INBOX}}#{inbox}", left.clamp(0.01, 5).round(3))
      end
      raise Error, "There is no dispatched job #{jid}. Its result has expired, or it is not pushed yet" if ending == 0

      Record.read(ending)
    end

    private

    def await(key, seconds)
      CONNECTIONS.with do |redis|
        next redis.blpop(key, timeout: seconds) if Sidekiq::VERSION.to_i < 7

        redis.blocking_call(seconds + 5, "BLPOP", key, seconds)
      end
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end
  end

  # Client middleware.
  class OpenRecord
    def call(_class, job, _queue, _pool)
      Thread.current[:ts_sidekiq_report]&.follow(job)
      return yield unless job.delete("dispatched")

      job["result_ttl"] ||= Record::DEFAULT_TTL
      job["result_format"] = "json"
      yield.tap { |pushed| Record.call(:open, job["jid"], job["class"], job["at"]) if pushed }
    end
  end

  # Server middleware. A job that Sidekiq gives up on is reported by the death handler below.
  class ReportResult
    # Middleware need not pass on what `perform` returns.
    module KeepResult
      attr_reader :ts_sidekiq_result

      def perform(*)
        @ts_sidekiq_result = super
      end
    end

    def call(instance, job, _queue, &block)
      return yield unless job["result_ttl"]

      @job = job
      return report(instance.extend(KeepResult), &block) if Record.call(:advance, job["jid"], "running", "")

      Record.finish(job, "cancelled", "")
      Sidekiq.logger.info("cancelled")
    end

    # Active Job's `retry_on` pushes a new job. Under the same jid, it is still the one that is awaited.
    def follow(pushed)
      return unless pushed["wrapped"] && active_job_id(@job) && active_job_id(pushed) == active_job_id(@job)

      pushed.delete("parent_jid")
      pushed.merge!(@job.slice("jid", "parent_jid", "retry", "result_ttl", "result_format"))
      Record.call(:advance, @job["jid"], "retrying", pushed["at"])
      @followed = true
    end

    private

    def report(instance)
      outer, Thread.current[:ts_sidekiq_report] = Thread.current[:ts_sidekiq_report], self
      yield
    rescue Exception => error
      Record.call(:advance, @job["jid"], error.is_a?(Sidekiq::Shutdown) ? "queued" : "retrying", "")
      raise
    else
      result = instance.ts_sidekiq_result
      return if @followed

      # Active Job returns an error that it has handled, as with `discard_on`.
      (@job["wrapped"] && result.is_a?(Exception)) ? Record.failed(@job, result) : Record.done(@job, result)
    ensure
      Thread.current[:ts_sidekiq_report] = outer
    end

    def active_job_id(job)
      job["args"][0]["job_id"] if job["args"][0].is_a?(Hash)
    end
  end

  # What Redis keeps of a dispatched job. Its ending is "j" and a value in JSON, or "e" or "x" and an error.
  module Record
    DEFAULT_TTL = {{RESULT_TTL}}
    MOST_BYTES = {{MOST_BYTES}}

    class << self
      def done(job, value)
        json = JSON.generate(plain(value))
        raise ArgumentError, "it is larger than the limit of #{MOST_BYTES} bytes" if json.bytesize > MOST_BYTES
      rescue ArgumentError, JSON::JSONError, EncodingError => error
        # The work is done, so this fails the wait and not the job.
        message = text("Cannot send the result of #{job["wrapped"] || job["class"]}: #{error.message}")
        Sidekiq.logger.error(message)
        finish(job, "failed", "x#{JSON.generate(name: "ResultError", message: message)}")
      else
        finish(job, "done", "j#{json}")
      end

      def failed(job, error)
        stack = ["#{error.class}: #{error.message}", *error.backtrace].map { |line| text(line) }.join("\n    at ")
        finish(job, "failed", "e#{JSON.generate(name: error.class.to_s, message: text(error.message), stack: text(stack))}")
      end

      def finish(job, state, ending)
        call(:finish, job["jid"], state, ending, job["result_ttl"])
      end

      def read(ending)
        json = ending.byteslice(1..).force_encoding(Encoding::UTF_8)
        return JSON.parse(json) if ending.b.start_with?("j")
        raise JobFailed, JSON.parse(json) if ending.b.start_with?("e", "x")

        raise Error, "This job was dispatched from Node, so its result is not JSON"
      end

      def call(function, *args)
        args = [function, *args].map(&:to_s)
        Sidekiq.redis do |redis|
          redis.call("EVALSHA", SHA, 0, *args)
        rescue => error
          error.message.include?("NOSCRIPT") ? redis.call("EVAL", LUA, 0, *args) : raise
        end
      end

      private

      # JSON would silently turn any other object into its `to_s`.
      def plain(value, depth = 0)
        raise ArgumentError, "it is nested past 100 levels" if depth > 100

        case value
        when nil, true, false, Integer, Float, String, Symbol then value
        when Array then value.map { |item| plain(item, depth + 1) }
        when Hash then value.to_h { |key, item| [plain(key, depth + 1), plain(item, depth + 1)] }
        else raise ArgumentError, "it holds a #{value.class}, which JSON cannot. Return its id or its as_json, or nil"
        end
      end

      def text(string)
        string.to_s.dup.force_encoding(Encoding::UTF_8).scrub[0, 10_000]
      end
    end

    LUA = <<~'LUA'
      {{RESULTS_LUA}}
    LUA
    SHA = Digest::SHA1.hexdigest(LUA)
  end

  # A job beneath one of Node's interactions is listed as its task, and so is every job that it enqueues.
  class Task
    # Client middleware.
    class Stamp
      def call(_class, job, _queue, _pool)
        job["interaction"] ||= Task.mark if Task.mark
        yield
      end
    end

    # Sidekiq has no hook inside a push, and this puts the tasks in the same round trip, just ahead of their jobs.
    module Push
      private

      def atomic_push(pipeline, jobs)
        jobs.each { |job| Task.new(job).add(pipeline) if job["interaction"].equal?(Task.mark) } if Task.mark
        super
      end
    end

    # Server middleware.
    class Follow
      def call(_instance, job, _queue, &block)
        task = Task.new(job)
        task.keys.empty? ? yield : task.run(&block)
      end
    end

    # The interaction of the job that is running here.
    def self.mark
      Thread.current[:ts_sidekiq_interaction]
    end

    def initialize(job)
      @job = job
    end

    def keys
      mark = @job["interaction"]
      (mark.is_a?(Hash) && mark["key"]) ? [*mark["within"], mark["key"]].grep(/\A\h{24}\z/) : []
    end

    def add(pipeline)
      name = clip(@job["display_class"] || @job["wrapped"] || @job["class"], {{LONGEST_NAME}})
      origin = JSON.generate([name, @job["queue"], now, @job["parent_jid"], @job["at"] && (@job["at"] * 1000).round])
      args = [@job["parent_jid"].to_s, @job["at"] ? "scheduled" : "queued", origin, @job["jid"]]
      keys.each { |key| pipeline.call("EVAL", ADD, 0, key, *args) }
    end

    def run
      outer, Thread.current[:ts_sidekiq_interaction] = Task.mark, @job["interaction"]
      @start = now
      update("running", progress(nil))
      yield.tap { update("done", progress(now - @start)) }
    rescue Sidekiq::Shutdown, Sidekiq::JobRetry::Skip
      update("queued", progress(now - @start))
      raise
    rescue Exception => error
      update("retrying", progress(now - @start, error.class, error.message))
      raise
    ensure
      Thread.current[:ts_sidekiq_interaction] = outer
    end

    def died
      update((@job["retry"] == false || @job["dead"] == false || @job["discarded_at"]) ? "discarded" : "dead", "")
    end

    private

    def update(state, progress)
      keys.each { |key| Sidekiq.redis { |redis| redis.call("EVAL", UPDATE, 0, key, state, progress, @job["jid"]) } }
    rescue => error
      Sidekiq.logger.warn("an interaction was not fully recorded: #{error.message}")
    end

    def progress(duration, name = @job["error_class"], message = @job["error_message"])
      attempts = @job["retry_count"].is_a?(Integer) ? @job["retry_count"] + 2 : 1
      JSON.generate([@start, attempts, duration, nil, name && clip(name, {{LONGEST_NAME}}), clip(message, {{LONGEST_MESSAGE}})])
    end

    def clip(text, longest)
      text.to_s.dup.force_encoding(Encoding::UTF_8).scrub[0, longest]
    end

    def now
      Process.clock_gettime(Process::CLOCK_REALTIME, :millisecond)
    end

    ADD = <<~'LUA'
      {{ADD_TASKS_LUA}}
    LUA
    UPDATE = <<~'LUA'
      {{UPDATE_TASKS_LUA}}
    LUA
  end

  everywhere = lambda do |config|
    config.client_middleware.add(StampContext)
    config.client_middleware.add(OpenRecord)
    config.client_middleware.add(Task::Stamp)
    config.death_handlers << ->(job, _error) { Task.new(job).died }
    config.death_handlers << ->(job, error) { Record.failed(job, error) if job["result_ttl"] }
  end

  Sidekiq::JobLogger.prepend(LogContext)
  Sidekiq::Client.prepend(Task::Push)
  Sidekiq.configure_client(&everywhere)
  Sidekiq.configure_server do |config|
    everywhere.call(config)
    config.server_middleware.prepend(ReportResult)
    config.server_middleware.prepend(Task::Follow)
    config.server_middleware.prepend(CarryContext)
    config.server_middleware.prepend(HandBack)
    (config.respond_to?(:[]) ? config : config.options)[:labels] << "{{LABEL}}"
  end

  rails = Rails.application if defined?(Rails.application)
  rails.config.middleware.use(RequestId) if rails && !rails.initialized?
end
