# frozen_string_literal: true

# The Ruby side of ts-sidekiq {{VERSION}}, for Sidekiq 6.4, 7 and 8. To update it:
#
#   npx ts-sidekiq ruby > config/initializers/ts_sidekiq.rb
#
#   TsSidekiq.job("RenderPdf", queue: "node")
#   TsSidekiq.with_context(request_id: "r-1") { RenderPdf.perform_async(7) }

require "sidekiq"
require "sidekiq/job_logger"

module TsSidekiq
  class Error < StandardError; end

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

  Sidekiq::JobLogger.prepend(LogContext)
  Sidekiq.configure_client { |config| config.client_middleware.add(StampContext) }
  Sidekiq.configure_server do |config|
    config.client_middleware.add(StampContext)
    config.server_middleware.prepend(CarryContext)
    config.server_middleware.prepend(HandBack)
    (config.respond_to?(:[]) ? config : config.options)[:labels] << "{{LABEL}}"
  end
  Rails.application.config.middleware.use(RequestId) if defined?(Rails.application) && Rails.application
end
